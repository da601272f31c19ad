import type { Difference, Trace } from "../api/types";
import { plural } from "./format";
import type { Names } from "./shortest";

const NOUNS = {
  asset: "asset",
  column: "column",
  code: "job",
  edge: "input",
  column_edge: "column link",
  owner: "owner",
};

export function weightiestFirst(changes: Difference[]): Difference[] {
  const kinds = Object.keys(NOUNS);
  return changes.toSorted((a, b) => kinds.indexOf(a.kind) - kinds.indexOf(b.kind));
}

export function summary(changes: Difference[]): string {
  const groups = Map.groupBy(changes, (each) => (each.link_stands ? "jobs" : `${each.kind} ${each.change}`)).values();
  return [...groups]
    .flatMap(([first, ...rest]) => {
      if (!first) return [];
      if (first.link_stands) return "a change of jobs";
      if (first.kind === "asset") return first.change === "removed" ? "dropped" : "made again";
      return first.kind === "code" ? "new code" : `${plural(rest.length + 1, NOUNS[first.kind])} ${first.change}`;
    })
    .join(", ")
    .replace(/^./, (letter) => letter.toUpperCase());
}

export function inWords(each: Difference, name: Names, jobName: (job: string) => string): string {
  const values = [each.before, each.after].filter(Boolean).join(" → ");
  const source = each.source && name(each.source, each.source_column);
  if (each.link_stands) {
    const isNew = each.change === "added";
    const read = each.kind === "edge" ? source : `${source} for ${each.column ?? "its rows"}`;
    const what = each.job
      ? `${jobName(each.job)} ${isNew ? "began" : "stopped"} reading ${read}`
      : `The link by hand from ${read} was ${isNew ? "made" : "taken back"}`;
    return `${what}. ${isNew ? "The link was there already" : "The link stands"}.`;
  }
  switch (each.kind) {
    case "asset":
      return each.change === "removed" ? "It was dropped, though it is still read." : "It was made again after a drop.";
    case "edge":
      return `Input ${source}`;
    case "column_edge":
      return `${source} → ${each.column ?? "its rows"}`;
    case "column":
      return `Column ${each.column}${values && ` (${values})`}`;
    case "code":
      return `Code of ${each.job ? jobName(each.job) : "its job"}`;
    case "owner":
      return `Owner ${values}`;
  }
}

/** Whether a change is to a column on a path, or to an asset or a link that the path passes. */
export function bearingOn(up: Trace, down: Trace): (change: Difference) => boolean {
  const key = (...parts: (string | null)[]) => JSON.stringify(parts).toLowerCase();
  const known = new Set([key(up.root), key(up.root, up.column)]);
  for (const { source, source_column, target, target_column } of [up, down].flatMap((each) => [
    ...each.edges,
    ...each.gaps,
  ])) {
    const ends = [[source], [target], [source, source_column], [target, target_column]];
    for (const parts of [...ends, [source, target], [source, source_column, target, target_column]])
      known.add(key(...parts));
  }
  return ({ kind, fqn, column, source, source_column }) => {
    const parts = {
      edge: [source, fqn],
      column_edge: [source, source_column, fqn, column],
      column: [fqn, column],
      asset: [fqn],
      code: [fqn],
      owner: [fqn],
    };
    return known.has(key(...parts[kind]));
  };
}
