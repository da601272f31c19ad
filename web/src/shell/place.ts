/** Where the reader is. The query string holds all of it, so any view can be shared and Back works. */

import { useMemo, useSyncExternalStore } from "react";

const TEXTS = [
  ...["page", "asset", "column", "view", "job", "run", "text", "group", "kind", "offset", "sort"],
  ...["at", "since", "ever", "platform", "owner", "tag", "direct", "node", "from", "fold", "tab", "panel"],
] as const;
const LISTS = ["upstream", "downstream", "show", "open"] as const;

export type Place = { [Key in (typeof TEXTS)[number]]?: string } & { [Key in (typeof LISTS)[number]]?: string[] };

export const UNSELECTED: Place = { node: undefined, from: undefined, fold: undefined, panel: undefined };
export const UNFILTERED: Place = { platform: undefined, owner: undefined, tag: undefined };

function parse(search: string): Place {
  const query = new URLSearchParams(search);
  const place: Place = {};
  for (const key of TEXTS) if (query.get(key)) place[key] = query.get(key) ?? undefined;
  for (const key of LISTS) if (query.has(key)) place[key] = query.getAll(key);
  return place;
}

export function hrefOf(place: Place): string {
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

/** Another asset, at the same moment. */
export function around(place: Place, asset: string, column?: string): Place {
  return { asset, column, at: place.at, ever: place.ever };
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
