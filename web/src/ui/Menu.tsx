// A menu of actions or choices under a button.

import clsx from "clsx";
import { Check, Ellipsis, type LucideIcon } from "lucide-react";
import { DropdownMenu as Radix } from "radix-ui";
import type { ReactElement, ReactNode } from "react";
import { may, type Need } from "@/api/me";
import { Button } from "./Button";

const ITEM =
  "flex h-7.5 cursor-pointer select-none items-center gap-2 rounded-md px-2 outline-none pointer-coarse:h-10 data-highlighted:bg-selected data-disabled:opacity-50";

export function Menu(props: {
  trigger: ReactElement;
  align?: "start" | "end";
  needs?: Need;
  children: ReactNode;
}) {
  if (!may(props.needs)) return null;
  return (
    <Radix.Root modal={false}>
      <Radix.Trigger asChild>{props.trigger}</Radix.Trigger>
      <Radix.Portal>
        <Radix.Content
          align={props.align ?? "end"}
          sideOffset={4}
          collisionPadding={8}
          className="floating z-50 max-h-(--radix-dropdown-menu-content-available-height) min-w-44 max-w-80 animate-appear overflow-y-auto p-1 outline-none"
        >
          {props.children}
        </Radix.Content>
      </Radix.Portal>
    </Radix.Root>
  );
}

/** What can be done to a row or a page, under a button with three dots. */
export function ActionMenu({ label, ...rest }: { label: string; needs?: Need; children: ReactNode }) {
  return (
    <Menu trigger={<Button variant="ghost" size="icon" icon={Ellipsis} aria-label={label} />} {...rest} />
  );
}

type ItemProps = {
  icon?: LucideIcon;
  danger?: boolean;
  disabled?: boolean;
  needs?: Need;
  onSelect: () => void;
  children: ReactNode;
};

export function MenuItem({ icon: Icon, danger, needs, children, ...rest }: ItemProps) {
  if (!may(needs)) return null;
  return (
    <Radix.Item className={clsx(ITEM, danger && "text-red")} {...rest}>
      {Icon && <Icon className={clsx(!danger && "text-ink-faint")} />}
      <span className="truncate">{children}</span>
    </Radix.Item>
  );
}

/** The menu stays open, so that several can be picked. */
export function MenuCheck(props: {
  checked: boolean;
  onChange: (checked: boolean) => void;
  children: ReactNode;
}) {
  return (
    <Radix.CheckboxItem
      className={ITEM}
      checked={props.checked}
      onCheckedChange={props.onChange}
      onSelect={(event) => event.preventDefault()}
    >
      <span className="flex min-w-0 flex-1 items-center gap-2">{props.children}</span>
      <Check className={clsx("text-accent", !props.checked && "invisible")} />
    </Radix.CheckboxItem>
  );
}

export function MenuSeparator() {
  return <Radix.Separator className="-mx-1 my-1 border-t" />;
}
