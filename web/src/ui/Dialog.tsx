// Modal layers. Each is open for as long as it is rendered, so the URL or a piece of state can decide that.

import clsx from "clsx";
import { X } from "lucide-react";
import { Dialog as Radix } from "radix-ui";
import { type ComponentProps, type ReactNode, useState } from "react";
import { Button } from "./Button";
import { InlineError } from "./States";

/** The scrim and the focus trap. `children` must hold a `ModalTitle`. */
export function Modal(props: { onClose: () => void; className: string; children: ReactNode }) {
  const [opener] = useState(document.activeElement);
  return (
    <Radix.Root open onOpenChange={props.onClose}>
      <Radix.Portal>
        <Radix.Overlay className="fixed inset-0 z-40 animate-appear bg-scrim" />
        <Radix.Content
          aria-describedby={undefined}
          className={clsx("fixed z-40 flex flex-col outline-none", props.className)}
          onOpenAutoFocus={(event) => {
            event.preventDefault();
            const content = event.currentTarget as HTMLElement;
            (
              content.querySelector<HTMLElement>("[data-autofocus] :is(input, textarea, select)") ?? content
            ).focus();
          }}
          onCloseAutoFocus={(event) => {
            event.preventDefault();
            if (opener instanceof HTMLElement && document.activeElement === document.body) opener.focus();
          }}
          onEscapeKeyDown={(event) => {
            if (event.target instanceof Element && event.target.closest("[data-keeps-escape]"))
              event.preventDefault();
          }}
          onInteractOutside={(event) => {
            if (event.target instanceof Element && event.target.closest("[data-toast]"))
              event.preventDefault();
          }}
        >
          {props.children}
        </Radix.Content>
      </Radix.Portal>
    </Radix.Root>
  );
}

export const ModalTitle = Radix.Title;

// It has no tooltip, which would take the first Escape for itself.
const closeButton = (
  <Radix.Close asChild>
    <Button variant="ghost" size="icon" icon={X} aria-label="Close" />
  </Radix.Close>
);

type DialogProps = {
  title: string;
  onClose: () => void;
  /** Makes the dialog a form, which Enter or a `type="submit"` button in the footer submits. */
  onSubmit?: () => void;
  footer?: ReactNode;
  wide?: boolean;
  children: ReactNode;
};

export function Dialog({ title, onClose, onSubmit, footer, wide, children }: DialogProps) {
  const place = "floating inset-x-3 top-[8dvh] mx-auto max-h-[84dvh] animate-appear";
  return (
    <Modal onClose={onClose} className={clsx(place, wide ? "max-w-3xl" : "max-w-lg")}>
      <div className="flex items-center gap-2 pt-3 pr-3 pl-5">
        <ModalTitle className="min-w-0 flex-1 truncate font-semibold text-md">{title}</ModalTitle>
        {closeButton}
      </div>
      <form
        className="flex min-h-0 flex-col"
        onSubmit={(event) => {
          event.preventDefault();
          // React passes events up through portals, to any form that opened this one.
          event.stopPropagation();
          onSubmit?.();
        }}
      >
        <div data-autofocus className="flex flex-col gap-4 overflow-y-auto px-5 pt-3 pb-5">
          {children}
        </div>
        {footer && <div className="flex flex-wrap justify-end gap-2 border-t px-5 py-3">{footer}</div>}
      </form>
    </Modal>
  );
}

/** A failure beside the buttons, where it is seen however far a long form is scrolled. */
export function FooterError({ error }: { error: unknown }) {
  return (
    <div className="basis-full empty:hidden">
      <InlineError error={error} />
    </div>
  );
}

type FooterProps = ComponentProps<typeof Button> & { onCancel: () => void; error?: unknown };

/** Cancel, and the button that submits the form, which takes the other props. */
export function FormFooter({ onCancel, error, ...submit }: FooterProps) {
  return (
    <>
      <FooterError error={error} />
      <Button onClick={onCancel}>Cancel</Button>
      <Button type="submit" variant="primary" {...submit} />
    </>
  );
}

type DrawerProps = {
  title: ReactNode;
  actions?: ReactNode;
  wide?: boolean;
  onClose: () => void;
  children: ReactNode;
};

/** Slides in from the right, and fills a phone's screen. Its body is a column that does not scroll by itself. */
export function Drawer({ title, actions, wide, onClose, children }: DrawerProps) {
  return (
    <Modal
      onClose={onClose}
      className={clsx(
        "inset-0 animate-slide overflow-hidden border-line-strong bg-surface shadow-float md:inset-y-2 md:right-2 md:left-auto md:rounded-lg md:border",
        wide ? "md:w-[min(68rem,100vw-1rem)]" : "md:w-184",
      )}
    >
      <div className="flex min-h-12 shrink-0 items-center gap-2 border-b py-2 pr-2.5 pl-4">
        <ModalTitle className="line-clamp-2 min-w-0 flex-1 font-semibold text-md wrap-anywhere">
          {title}
        </ModalTitle>
        {actions}
        {closeButton}
      </div>
      <div className="flex min-h-0 flex-1 flex-col">{children}</div>
    </Modal>
  );
}
