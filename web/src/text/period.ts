/** The time being viewed: how it is read from an address, checked, and put in words. */

import { moment, parseTime } from "./format";

/** `since` begins a difference, or Why's period. Both end at `at`, or now. */
export type Time = { at?: string; since?: string; ever: boolean };

// An address turns the plus of an offset into a space.
const ISO =
  /^(\d{4})-?(\d\d)-?(\d\d)(?:[T ](\d\d)(?::?(\d\d)(?::?(\d\d)(\.\d+)?)?)?(?:Z| UTC|([ +-])(\d\d):?(\d\d)?)?)?$/;
/** The reader's clock may be this far behind the hub's. */
const CLOCK_SLACK = 5 * 60_000;

/** The same time in UTC, to the digit, or nothing if the text is not a time. */
export function inUtc(text: string): string | undefined {
  const parts = ISO.exec(text.trim().toUpperCase());
  if (!parts) return undefined;
  const [, year, month, day, hour = "00", minute = "00", second = "00", fraction = "", sign, hours, minutes] = parts;
  const written = `${year}-${month}-${day}T${hour}:${minute}:${second}`;
  const clock = new Date(`${written}Z`);
  // A browser reads 31 February as a day in March.
  if (!clock.toJSON()?.startsWith(written) || Number(year) < 1000 || Number(hours) > 23) return undefined;
  const offset = (sign === "-" ? -1 : 1) * (Number(hours ?? 0) * 60 + Number(minutes ?? 0)) * 60_000;
  return `${new Date(clock.getTime() - offset).toISOString().slice(0, -5)}${fraction}Z`.replace(/:00Z$/, "Z");
}

export function shifted(time: string, milliseconds: number): string {
  const text = new Date(parseTime(time).getTime() + milliseconds).toISOString();
  return inUtc(text.replace(".000Z", "Z")) ?? text;
}

export type TimeFault = { what: string; hint: string; field: "at" | "since"; isReversed?: boolean };

export function faultOf({ at, since }: Partial<Time>): TimeFault | undefined {
  const instant = (text: string) => parseTime(inUtc(text) ?? "").getTime();
  for (const [field, text] of [["at", at] as const, ["since", since] as const]) {
    if (!text) continue;
    if (Number.isNaN(instant(text))) {
      const shown = text.length > 40 ? `${text.slice(0, 40)}…` : text;
      return { field, what: `“${shown}” is not a time.`, hint: "Write it like 2026-03-02 or 2026-03-02T05:00Z." };
    }
    if (instant(text) > Date.now() + (field === "at" ? CLOCK_SLACK : 0)) {
      const hint = `It is now ${moment(new Date().toISOString())}. Choose a time before that.`;
      return { field, what: `${exactly(text)} is in the future.`, hint };
    }
  }
  if (!at || !since || instant(since) < instant(at)) return undefined;
  const isReversed = instant(since) > instant(at);
  const what = isReversed ? "This period ends before it begins." : "This period ends as it begins.";
  return { field: "since", isReversed, what, hint: `It runs from ${exactly(since)} to ${exactly(at)}.` };
}

/** As `moment`, with the seconds if it has any. */
export function exactly(text: string): string {
  const utc = inUtc(text) ?? text;
  return moment(utc).replace(/ UTC$/, `${/T\d\d:\d\d(:\d\d)/.exec(utc)?.[1] ?? ""} UTC`);
}

/** Such as "at 2 Mar, 05:00 UTC". Empty for the present. */
export function periodInWords({ at, since, ever }: Time): string {
  if (since) return `from ${exactly(since)} to ${at ? exactly(at) : "now"}`;
  if (ever) return at ? `over all time up to ${exactly(at)}` : "over all time";
  return at ? `at ${exactly(at)}` : "";
}
