/** Times are in UTC everywhere, as in the hub's own messages. */

export const DAY = 86_400_000;

const DATE = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** Without a zone it is UTC, where a browser would take it as local. */
export function parseTime(text: string): Date {
  return new Date(/[T ][\d:.]+$/.test(text) ? `${text}Z` : text);
}

export function timeText(milliseconds: number): string {
  return `${new Date(milliseconds).toISOString().slice(0, 16)}Z`;
}

export function day(text: string): string {
  const date = parseTime(text);
  const year = date.getUTCFullYear();
  return DATE.format(date) + (year === new Date().getUTCFullYear() ? "" : ` ${year}`);
}

export function moment(text: string): string {
  const date = parseTime(text);
  return Number.isNaN(date.getTime()) ? text : `${day(text)}, ${date.toISOString().slice(11, 16)} UTC`;
}

function span(seconds: number): string {
  if (seconds >= 0.98 * 86_400) return plural(Math.round(seconds / 86_400), "day");
  if (seconds >= 0.98 * 3_600) return plural(Math.round(seconds / 3_600), "hour");
  return seconds >= 60 ? plural(Math.round(seconds / 60), "minute") : plural(Math.round(seconds), "second");
}

export function every(seconds: number): string {
  return `every ${span(seconds).replace(/^1 /, "")}`;
}

export function ago(text: string): string {
  const seconds = (Date.now() - parseTime(text).getTime()) / 1000;
  if (seconds < -60 || seconds > 60 * 86_400) return day(text);
  return seconds < 60 ? "just now" : `${span(seconds)} ago`;
}

export function duration(seconds: number): string {
  const whole = Math.round(seconds);
  if (whole < 60) return `${Number(seconds.toPrecision(2))} s`;
  if (whole < 3_600) return `${Math.floor(whole / 60)} min${whole % 60 ? ` ${whole % 60} s` : ""}`;
  return `${Math.floor(whole / 3_600)} h ${Math.floor((whole % 3_600) / 60)} min`;
}

export function count(value: number): string {
  return value.toLocaleString("en");
}

export function compact(value: number): string {
  return COMPACT.format(value);
}

export function plural(value: number, noun: string): string {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

export function bytes(value: number): string {
  const power = Math.min(5, Math.floor(Math.log10(Math.max(1, value)) / 3));
  return `${Number((value / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB", "PB"][power]}`;
}

export function sentence(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1).toLowerCase().replaceAll("_", " ");
}

/** " by Ana", or nothing on a hub with no token, which knows only that a request came. */
export function byWhom(sender: string | null): string {
  return sender && sender !== "http" ? ` by ${sender.replace(/^\w+:/, "")}` : "";
}
