/** The hub's metrics in words. docs/profile.md lists them. */

import type { MetricHistory, MetricPoint } from "../api/types";
import { DAY, day, moment, sentence } from "./format";

const TITLES = new Map(
  Object.entries({
    null_count: "Count of nulls",
    distinct: "Distinct values",
    spread: "Standard deviation",
    length: "Mean length",
    min: "Minimum",
    max: "Maximum",
    newest: "Newest date",
    repeats: "Share of repeated values",
  }),
);
const SHARE = /^(nulls|zeros|negatives|blanks|repeats|#.*)$/;
const FULL = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const FINE = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const ROUGH = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const BASES = { table: "the whole table", "new rows": "each load's new rows", day: "each day's rows" };

export const isShare = (metric: string) => SHARE.test(metric);

/** The hub keeps only a hash of a category's value. */
export function metricTitle(metric: string): string {
  const title = TITLES.get(metric) ?? (isShare(metric) ? `share of ${metric}` : metric);
  return sentence(title).replace(/#(.{1,4}).*/, "category #$1");
}

export function metricValue(metric: string, value: number, { isBrief = false } = {}): string {
  if (metric === "newest") return new Date(Math.round(value) * DAY).toJSON()?.slice(0, 10) ?? "no date";
  if (isShare(metric)) return `${FINE.format(100 * value)}%`;
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return value.toExponential(2);
  return (isBrief && size >= 1e4 ? ROUGH : size >= 100 ? FULL : FINE).format(value);
}

export function pointTime({ basis }: MetricHistory, { at }: MetricPoint): string {
  return basis === "day" ? day(at) : moment(at);
}

/** Empty if the hub could not tell. */
export function usualInWords({ metric }: MetricHistory, { low, high }: MetricPoint): string {
  if (low == null || high == null) return "";
  const [from, to] = [metricValue(metric, low), metricValue(metric, high)];
  return from === to ? `expected ${from}` : `usually ${from} to ${to}`;
}
