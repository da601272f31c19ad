/** Where the reader is. The query string holds all of it, so any view can be shared and Back works. */

import { useMemo, useSyncExternalStore } from "react";
import { inUtc, type Time } from "../text/period";

const TEXTS = [
  ...["page", "asset", "column", "view", "job", "run", "text", "group", "kind", "offset", "sort", "incident"],
  ...["at", "since", "ever", "platform", "owner", "tag", "direct", "node", "from", "fold", "tab", "panel", "to"],
  "where",
] as const;
const LISTS = ["upstream", "downstream", "show", "open"] as const;

export type Place = { [Key in (typeof TEXTS)[number]]?: string } & { [Key in (typeof LISTS)[number]]?: string[] };

export const UNSELECTED: Place = { node: undefined, from: undefined, fold: undefined, panel: undefined };
export const UNFILTERED: Place = { platform: undefined, owner: undefined, tag: undefined };
export const NOW: Place = { at: undefined, since: undefined, ever: undefined };

function parse(search: string): Place {
  const query = new URLSearchParams(search);
  const place: Place = {};
  for (const key of TEXTS) if (query.get(key)) place[key] = query.get(key) ?? undefined;
  for (const key of LISTS) if (query.has(key)) place[key] = query.getAll(key);
  for (const key of ["at", "since"] as const) if (place[key]) place[key] = inUtc(place[key]) ?? place[key];
  if (place.since || /^(0|false|no)$/i.test(place.ever ?? "")) delete place.ever;
  return place;
}

/** Every step keeps the time being viewed, unless it names another, as `NOW` does, or leads to Home. */
function timed(to: Place): Place {
  const { at, since, ever } = parse(location.search);
  return to.page || to.asset || to.job || to.run ? { at, since, ever, ...to } : { ...to, ...NOW };
}

export function hrefOf(to: Place): string {
  const place = timed(to);
  const pairs = [...TEXTS, ...LISTS].flatMap((key) => [place[key] || []].flat().map((value) => [key, value]));
  return pairs.length ? `?${new URLSearchParams(pairs).toString().replaceAll("%3A", ":")}` : location.pathname;
}

export function go(place: Place, { replace = false } = {}) {
  const href = hrefOf(place);
  history[replace || href === hrefOf(parse(location.search)) ? "replaceState" : "pushState"](null, "", href);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** A step that Back undoes. */
export function change(changes: Place) {
  go({ ...parse(location.search), ...changes });
}

/** A step too small for the history, such as a selection. */
export function adjust(changes: Place) {
  go({ ...parse(location.search), ...changes }, { replace: true });
}

export function select(selection: Place) {
  adjust({ ...UNSELECTED, ...selection });
}

/** The same question of the graph, about another asset or column. */
export function around(place: Place, asset: string, column?: string): Place {
  return { asset, column, view: place.view === "impact" ? undefined : place.view };
}

export function toggled(list: string[] | undefined, item: string): string[] {
  return list?.includes(item) ? list.filter((each) => each !== item) : [...(list ?? []), item];
}

function subscribe(notify: () => void) {
  addEventListener("popstate", notify);
  return () => removeEventListener("popstate", notify);
}

export function usePlace(): Place {
  const search = useSyncExternalStore(subscribe, () => location.search);
  return useMemo(() => parse(search), [search]);
}

/** The time being viewed, in UTC. No view is drawn at a time that is unreadable, reversed or in the future. */
export function useTime(): Time {
  const { at, since, ever } = usePlace();
  return useMemo(() => ({ at, since, ever: Boolean(ever) }), [at, since, ever]);
}
