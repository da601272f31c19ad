/** Each part of the screen says what it names, so that all parts give one thing one name, and no two things the same. */

import { useLayoutEffect, useMemo, useSyncExternalStore } from "react";
import { cache, question } from "../api/queries";
import { isOfBiTool } from "./names";
import { jobNamesAmong, type Named, type Names, namesAmong } from "./shortest";

type Shown = { assets: string[]; jobs: string[] };

const parts = new Set<Shown>();
const listeners = new Set<() => void>();
/** Null once the hub has been asked. */
const titles = new Map<string, string | null>();
const titled = (assets: Iterable<string>) => [...assets].map((fqn) => ({ fqn, name: titles.get(fqn) }));

function survey() {
  const [assets, jobs] = [
    new Set([...parts].flatMap((each) => each.assets)),
    new Set([...parts].flatMap((each) => each.jobs)),
  ];
  return { assets, jobs, names: namesAmong(titled(assets)), jobNames: jobNamesAmong(jobs) };
}

let screen = survey();
let isDue = false;

/** Many parts come at once, and are surveyed together before the next paint. */
function renew() {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    screen = survey();
    for (const notify of listeners) notify();
    void askTitles([...screen.assets].filter((fqn) => !titles.has(fqn) && isOfBiTool(fqn)));
  });
}

async function askTitles(assets: string[]) {
  if (!assets.length) return;
  for (const fqn of assets) titles.set(fqn, null);
  try {
    const found = await cache.fetchQuery(question("titles", { assets }));
    for (const [fqn, title] of Object.entries(found)) titles.set(fqn, titles.get(fqn) ?? title);
    renew();
  } catch {
    // Their ids are shown, and the next change of the screen asks again.
    for (const fqn of assets) if (!titles.get(fqn)) titles.delete(fqn);
  }
}

function subscribe(notify: () => void) {
  listeners.add(notify);
  return () => listeners.delete(notify);
}

function useScreen(shown: Shown) {
  useLayoutEffect(() => {
    parts.add(shown);
    renew();
    return () => {
      parts.delete(shown);
      renew();
    };
  }, [shown]);
  return useSyncExternalStore(subscribe, () => screen);
}

/** `name(fqn)` or `name(fqn, column)`, unambiguous on the whole screen. BI titles that aren't given are asked for. */
export function useNames(assets: readonly (Named | null | undefined)[] = []): Names {
  const key = JSON.stringify(
    assets.flatMap((each) => (each ? [typeof each === "string" ? [each] : [each.fqn, each.name]] : [])),
  );
  const shown = useMemo(() => {
    const given: [string, string?][] = JSON.parse(key);
    for (const [fqn, title] of given) if (title && isOfBiTool(fqn)) titles.set(fqn, title);
    return { assets: given.map(([fqn]) => fqn), jobs: [] };
  }, [key]);
  const { assets: known, names } = useScreen(shown);
  return useMemo(
    () => (shown.assets.every((fqn) => known.has(fqn)) ? names : namesAmong(titled(shown.assets))),
    [shown, known, names],
  );
}

export function useJobNames(jobs: readonly (string | null | undefined)[] = []): (job: string) => string {
  const key = JSON.stringify(jobs.filter(Boolean));
  return useScreen(useMemo(() => ({ assets: [], jobs: JSON.parse(key) }), [key])).jobNames;
}
