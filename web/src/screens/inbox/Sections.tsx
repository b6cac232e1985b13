// The frame of each section of the Inbox, and a row of counted links to them.

import type { ReactNode } from "react";
import { TONE_TEXT } from "@/ui/Badge";
import { buttonClass } from "@/ui/Button";
import type { Look } from "@/ui/Status";

type Heading = Pick<Look, "icon" | "tone"> & { id: string; heading: string; count: number };

export function InboxSection(props: Heading & { action?: ReactNode; children: ReactNode }) {
  const { id, heading, icon: Icon, tone, count, action, children } = props;
  return (
    <section
      id={id}
      tabIndex={-1}
      aria-label={heading}
      className="flex scroll-mt-4 flex-col gap-2.5 outline-none"
    >
      <div className="flex items-center justify-between">
        <h2 className="flex items-center gap-2 font-semibold">
          <Icon className={TONE_TEXT[tone]} />
          {heading}
          <span className="font-normal text-ink-faint">{count}</span>
        </h2>
        {action}
      </div>
      {children}
    </section>
  );
}

/** It keeps to one line, so that a new link moves no button below it. */
export function SectionLinks({ sections }: { sections: Heading[] }) {
  if (sections.length === 0) return null;
  return (
    <nav aria-label="Sections" className="flex shrink-0 gap-1 overflow-x-auto border-b px-2 py-1.5">
      {sections.map(({ id, heading, icon: Icon, tone, count }) => (
        <a
          key={id}
          href={`#${id}`}
          className={buttonClass({ variant: "ghost", size: "sm" })}
          onClick={(event) => {
            // A place in a list that keeps changing is not worth an entry in the history.
            event.preventDefault();
            const section = document.getElementById(id);
            section?.focus({ preventScroll: true });
            section?.scrollIntoView();
          }}
        >
          <Icon className={TONE_TEXT[tone]} />
          {heading} <span className="font-normal text-ink-faint">{count}</span>
        </a>
      ))}
    </nav>
  );
}
