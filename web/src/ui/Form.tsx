// Form controls. They are the browser's own, so that phones and assistive tools treat them well.

import clsx from "clsx";
import { ChevronDown, Search } from "lucide-react";
import {
  type ComponentProps,
  createContext,
  type ReactNode,
  use,
  useEffect,
  useId,
  useRef,
  useState,
} from "react";

// Below 16px, phones zoom in on a control that takes focus.
const CONTROL =
  "w-full min-w-0 rounded-md border border-line-strong bg-raised text-ink -outline-offset-1 placeholder:text-ink-faint disabled:opacity-50 aria-invalid:border-red pointer-coarse:text-lg";
const HEIGHTS = { sm: "h-7 text-sm pointer-coarse:h-8", md: "h-8 pointer-coarse:h-10" };

type Sized<Tag extends "input" | "select"> = Omit<ComponentProps<Tag>, "size"> & {
  size?: keyof typeof HEIGHTS;
};

export const FieldContext = createContext<{
  id?: string;
  "aria-describedby"?: string;
  "aria-invalid"?: boolean;
}>({});

/** Labels the one control inside it. */
export function Field(props: { label: string; hint?: ReactNode; error?: ReactNode; children: ReactNode }) {
  const id = useId();
  const note = props.error || props.hint;
  const noteId = note ? `${id}-note` : undefined;
  return (
    <div className="flex min-w-0 flex-col gap-1.5">
      <label htmlFor={id} className="font-medium text-sm">
        {props.label}
      </label>
      <FieldContext value={{ id, "aria-describedby": noteId, "aria-invalid": Boolean(props.error) }}>
        {props.children}
      </FieldContext>
      {note && (
        <p id={noteId} className={clsx("text-sm", props.error ? "text-red" : "text-ink-faint")}>
          {note}
        </p>
      )}
    </div>
  );
}

export function Input({ size = "md", className, ...rest }: Sized<"input">) {
  return (
    <input {...use(FieldContext)} className={clsx(CONTROL, HEIGHTS[size], "px-2.5", className)} {...rest} />
  );
}

/** Grows with its text. */
export function Textarea({ className, ...rest }: ComponentProps<"textarea">) {
  const look = clsx(CONTROL, "field-sizing-content max-h-80 min-h-20 px-2.5 py-1.5", className);
  return <textarea {...use(FieldContext)} className={look} {...rest} />;
}

/** Takes `<option>` elements. `className` sizes the whole control. */
export function Select({ size = "md", className, ...rest }: Sized<"select">) {
  const look = clsx(CONTROL, HEIGHTS[size], "appearance-none truncate pr-7 pl-2.5");
  return (
    <div className={clsx("relative min-w-0", className)}>
      <select {...use(FieldContext)} className={look} {...rest} />
      <ChevronDown className="pointer-events-none absolute inset-y-0 right-2 my-auto size-3.5 text-ink-faint" />
    </div>
  );
}

export function Checkbox({ label, ...rest }: ComponentProps<"input"> & { label: ReactNode }) {
  return (
    <label className="flex w-fit cursor-pointer items-start gap-2 has-disabled:opacity-50">
      <input type="checkbox" className="mt-0.75 size-3.5 shrink-0 accent-accent-solid" {...rest} />
      <span>{label}</span>
    </label>
  );
}

/** Goes under a text area that a file can fill. */
export function FileInput({ accept, onChoose }: { accept: string; onChoose: (file: File) => unknown }) {
  return (
    <input
      type="file"
      accept={accept}
      aria-label="Or choose a file"
      className="shrink-0 text-ink-faint text-sm file:mr-3 file:rounded-md file:border file:border-line-strong file:bg-raised file:px-2.5 file:py-1 file:text-ink"
      onChange={({ target }) => target.files?.[0] && onChoose(target.files[0])}
    />
  );
}

type SearchProps = { label: string; value?: string; onChange: (value: string) => void; className?: string };

/** A toolbar's search box. It reports once typing pauses, so `value` can live in the URL. */
export function SearchInput({ label, value = "", onChange, className }: SearchProps) {
  const [typed, setTyped] = useState<string>();
  const timer = useRef<ReturnType<typeof setTimeout>>(undefined);
  useEffect(() => () => clearTimeout(timer.current), []);
  if (typed === value) setTyped(undefined);
  return (
    <div className={clsx("relative min-w-0", className)}>
      <Search className="pointer-events-none absolute inset-y-0 left-2 my-auto size-3.5 text-ink-faint" />
      <Input
        type="search"
        size="sm"
        className="pl-7"
        aria-label={label}
        placeholder={label}
        value={typed ?? value}
        onChange={({ target }) => {
          setTyped(target.value);
          clearTimeout(timer.current);
          timer.current = setTimeout(onChange, 200, target.value);
        }}
      />
    </div>
  );
}
