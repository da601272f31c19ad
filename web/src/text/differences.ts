import type { Difference } from "../api/types";
import { plural } from "./format";
import { jobTitle, titleOf } from "./names";

const NOUNS = { column: "column", code: "job", edge: "input", column_edge: "column link", owner: "owner" };

export function weightiestFirst(changes: Difference[]): Difference[] {
  const kinds = Object.keys(NOUNS);
  return changes.toSorted((a, b) => kinds.indexOf(a.kind) - kinds.indexOf(b.kind));
}

export function summary(changes: Difference[]): string {
  const groups = Map.groupBy(changes, (each) => `${each.kind} ${each.change}`).values();
  return [...groups]
    .flatMap(([first, ...rest]) => {
      if (!first) return [];
      return first.kind === "code" ? "new code" : `${plural(rest.length + 1, NOUNS[first.kind])} ${first.change}`;
    })
    .join(", ")
    .replace(/^n/, "N");
}

export function inWords(each: Difference): string {
  const values = [each.before, each.after].filter(Boolean).join(" → ");
  switch (each.kind) {
    case "edge":
      return `Input ${titleOf(each.source ?? "")}`;
    case "column_edge":
      return `${titleOf(each.source ?? "", each.source_column)} → ${each.column ?? "its rows"}`;
    case "column":
      return `Column ${each.column}${values && ` (${values})`}`;
    case "code":
      return `Code of ${jobTitle(each.job ?? "its job")}`;
    case "owner":
      return `Owner ${values}`;
  }
}
