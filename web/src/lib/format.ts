// How amounts, times and words are written, the same on every screen.

/** Every digit that is not zero, as the server prints it. */
export function formatUsd(dollars: number): string {
  return `$${dollars.toFixed(9).replace(/0{1,7}$/, "")}`;
}

/** To a hundredth of a cent, unless that would show something as nothing. */
export function formatUsdBriefly(dollars: number): string {
  return formatUsd(Number(dollars.toFixed(4)) || dollars);
}

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.floor(ms))}ms`;
  if (ms < 10_000) return `${Math.floor(ms / 100) / 10}s`;
  const seconds = Math.floor(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (minutes === 0) return `${seconds}s`;
  if (hours === 0) return `${minutes}m ${seconds % 60}s`;
  return hours < 24 ? `${hours}h ${minutes % 60}m` : `${Math.floor(hours / 24)}d ${hours % 24}h`;
}

const day = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const date = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const time = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const exact = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

export const browserTimezone = () => Intl.DateTimeFormat().resolvedOptions().timeZone;

export const formatExact = (at: number) => exact.format(at);

export function formatRelative(at: number, now: number): string {
  const minutes = Math.floor((now - at) / 60_000);
  if (Math.abs(now - at) < 60_000) return "just now";
  if (minutes < 0 || minutes >= 7 * 24 * 60) return date.format(at);
  if (minutes < 60) return `${minutes}m ago`;
  return minutes < 24 * 60 ? `${Math.floor(minutes / 60)}h ago` : `${Math.floor(minutes / (24 * 60))}d ago`;
}

/** The time of day, with the day too if it is not today. */
export function formatClock(at: number, now: number): string {
  const isToday = new Date(at).toDateString() === new Date(now).toDateString();
  return isToday ? time.format(at) : `${day.format(at)} ${time.format(at).slice(0, 5)}`;
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** Such as `12.3K`. */
export const formatCount = (count: number) => compact.format(count);

/** Such as `1.2 MB`. */
export function formatBytes(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  return `${Number((bytes / 1000 ** power).toFixed(1))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export const plural = (count: number, noun: string) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** `in_progress` becomes `In progress`. */
export const sentenceCase = (word: string) =>
  word.charAt(0).toUpperCase() + word.slice(1).replaceAll("_", " ");

/** The start of a text, on one line. */
export const oneLine = (text: string) => text.slice(0, 400).replace(/\s+/g, " ").trim();
