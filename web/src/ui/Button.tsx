// Buttons, and the look of one for links.

import clsx from "clsx";
import { LoaderCircle, type LucideIcon } from "lucide-react";
import type { ComponentProps, MouseEvent } from "react";
import { may, type Need } from "@/api/me";
import { Tooltip } from "./Tooltip";

const VARIANTS = {
  primary: "bg-accent-solid text-white shadow-card hover:brightness-110",
  secondary: "border border-line-strong bg-raised text-ink shadow-card hover:bg-sunken",
  ghost: "text-ink-soft hover:bg-hover hover:text-ink aria-pressed:bg-selected aria-expanded:bg-selected",
  danger: "border border-line-strong bg-raised text-red shadow-card hover:bg-red-wash",
};
const SIZES = {
  sm: "h-7 gap-1.5 px-2.5 text-sm pointer-coarse:h-8 [&>svg]:size-3.5",
  md: "h-8 gap-1.5 px-3 pointer-coarse:h-10",
  icon: "size-7 pointer-coarse:size-9",
};

type Look = { variant?: keyof typeof VARIANTS; size?: keyof typeof SIZES };

export function buttonClass({ variant = "secondary", size = "md" }: Look = {}) {
  return clsx(
    "inline-flex shrink-0 select-none items-center justify-center whitespace-nowrap rounded-md font-medium",
    "transition-colors disabled:pointer-events-none disabled:opacity-50",
    VARIANTS[variant],
    SIZES[size],
  );
}

type Props = ComponentProps<"button"> &
  Look & {
    icon?: LucideIcon;
    busy?: boolean;
    /** It is not shown to a person who is less. */
    needs?: Need;
  };

/** By then the first click may have moved another row's Merge or Allow under the pointer. */
function dropRepeatedClick(event: MouseEvent) {
  if (event.detail < 2) return;
  event.preventDefault();
  event.stopPropagation();
}

export function Button({
  variant,
  size,
  icon: Icon,
  busy,
  needs,
  disabled,
  className,
  children,
  ...rest
}: Props) {
  if (!may(needs)) return null;
  return (
    <button
      type="button"
      disabled={disabled || busy}
      className={clsx(buttonClass({ variant, size }), className)}
      onClickCapture={variant === "ghost" ? undefined : dropRepeatedClick}
      {...rest}
    >
      {busy ? <LoaderCircle className="animate-spin" /> : Icon && <Icon />}
      {children}
    </button>
  );
}

export function IconButton({ label, ...rest }: Omit<Props, "size"> & { label: string; icon: LucideIcon }) {
  if (!may(rest.needs)) return null;
  return (
    <Tooltip content={label}>
      <Button variant="ghost" size="icon" aria-label={label} {...rest} />
    </Tooltip>
  );
}
