/** The lines of a scene, and what each look means. */

import type { Edge } from "../api/types";
import { same } from "./columns";
import type { Box } from "./scene";
import type { Lineage } from "./useLineage";

export const LOOKS = {
  plain: "Observed, or parsed from code",
  declared: "Declared, not observed",
  assumed: "Assumed",
  stale: "Stale: not seen lately",
  past: "No longer there",
  direct: "Direct: carries the values",
  indirect: "Indirect: filters, joins or groups",
  gap: "Columns unknown",
  added: "Added",
  removed: "Removed",
  suspect: "Path from a suspect",
  group: "Group, container or steps left out",
};
export type Look = keyof typeof LOOKS;

export const ON_ROUTE = "On the shortest path";
/** Stands for any column that its box has no room for. */
export const UNLIT = "…";

export type Line = {
  source: string;
  target: string;
  look: Look;
  /** Its look says that it is new or suspected, and nothing confirms the link. */
  isAssumed: boolean;
  /** More than one if it stands for the middle of a long path. */
  steps: number;
  sourceColumn?: string | null;
  targetColumn?: string | null;
  isOnRoute: boolean;
  /** It is off the column's path, or one of its ends is outside the filter. */
  isFaded: boolean;
  /** Where it passes the layers between its ends. */
  crossings: { x: number; y: number; width: number }[];
  path: string;
};

export function lookOf(edge: Edge): Look {
  if (!edge.current) return "past";
  if (edge.stale) return "stale";
  return edge.evidence === "declared" || edge.evidence === "assumed" ? edge.evidence : "plain";
}

export function looksOf({ look, isAssumed }: Line): Look[] {
  return isAssumed ? [look, "assumed"] : [look];
}

export function looksIn(lines: Line[]): Look[] {
  const used = new Set(lines.flatMap(looksOf));
  return (Object.keys(LOOKS) as Look[]).filter((look) => used.has(look));
}

export function columnLookOf(edge: Edge): Look {
  return !edge.current ? "past" : edge.type === "INDIRECT" ? "indirect" : "direct";
}

const PRECEDENCE: Look[] = ["direct", "indirect", "plain", "declared", "assumed", "stale", "past"];

export function surestFirst(edges: Edge[], look = lookOf): Edge[] {
  return edges.toSorted((a, b) => PRECEDENCE.indexOf(look(a)) - PRECEDENCE.indexOf(look(b)));
}

export function stepsAlong(assets: string[]): [string, string][] {
  return assets.slice(1).map((asset, index) => [assets[index] ?? asset, asset]);
}

function rowOf({ lit, unlit }: Box, column: string | null | undefined): string | undefined {
  return lit.find((name) => same(name, column)) ?? (unlit && column && column !== "*" ? UNLIT : undefined);
}

export function linesOf({ graph, path, connection, diagnosis, changes }: Lineage, boxes: Box[]): Line[] {
  const byId = new Map(boxes.map((box) => [box.id, box]));
  const routes = (connection?.routes ?? []).flatMap(({ assets }) =>
    stepsAlong(assets.filter((id) => byId.has(id))).map(([source, target]) => {
      return { source, target, steps: assets.indexOf(target) - assets.indexOf(source) };
    }),
  );
  const onRoute = new Map(routes.map(({ source, target, steps }) => [JSON.stringify([source, target]), steps]));
  const edges = Map.groupBy(graph.edges, ({ source, target }) => JSON.stringify([source, target]));
  const lines = new Map<string, Line>();
  const pairs = new Set<string>();
  /** The first line between two points stands. */
  function add(source: string, target: string, look: Look, columns?: Edge) {
    const [from, to, pair] = [byId.get(source), byId.get(target), JSON.stringify([source, target])];
    if (!from || !to || from === to || (pairs.has(pair) && !columns)) return;
    const [sourceColumn, targetColumn] = [rowOf(from, columns?.source_column), rowOf(to, columns?.target_column)];
    const key = JSON.stringify([pair, sourceColumn, targetColumn]);
    const isOffPath = Boolean(path?.assets[1]) && !columns && look !== "gap";
    const isFaded = isOffPath || from.node?.matches === false || to.node?.matches === false;
    const [surest] = surestFirst(edges.get(pair) ?? []);
    const isAssumed = (look === "added" || look === "suspect") && surest?.evidence === "assumed";
    const marks = { look, isAssumed, isFaded, isOnRoute: onRoute.has(pair), steps: onRoute.get(pair) ?? 1 };
    if (!lines.has(key))
      lines.set(key, { source, target, sourceColumn, targetColumn, ...marks, crossings: [], path: "" });
    pairs.add(pair);
  }

  for (const edge of surestFirst(path ? [...path.upstream, ...path.downstream] : [], columnLookOf)) {
    add(edge.source, edge.target, columnLookOf(edge), edge);
  }
  for (const gap of surestFirst(path?.gaps ?? [])) add(gap.source, gap.target, gap.current ? "gap" : "past");
  for (const [source, target] of diagnosis?.suspects.flatMap((suspect) => stepsAlong(suspect.path)) ?? []) {
    add(source, target, "suspect");
  }
  for (const { kind, change, source, fqn, link_stands } of changes ?? []) {
    if (kind === "edge" && source && change !== "changed" && !link_stands) add(source, fqn, change);
  }
  for (const edge of surestFirst(graph.edges)) add(edge.source, edge.target, lookOf(edge));
  for (const { source, target } of routes) add(source, target, "group");
  for (const { id, node, fold } of boxes) {
    if (node?.contained && !pairs.has(JSON.stringify([id, graph.root]))) add(graph.root, id, "group");
    if (fold?.direction === "upstream") add(id, fold.fqn, "group");
    if (fold?.direction === "downstream") add(fold.fqn, id, "group");
  }
  return [...lines.values()];
}

/** Upstream is negative. An asset on a cycle with the root is on the side where it is nearer. */
export function stepsFrom(root: string, lines: Line[]): Map<string, number> {
  const walk = (near: "source" | "target", far: "source" | "target", sign: number) => {
    const leaving = Map.groupBy(lines, (line) => line[near]);
    const steps = new Map([[root, 0]]);
    for (const [asset, distance] of steps) {
      for (const line of leaving.get(asset) ?? []) {
        if (!steps.has(line[far])) steps.set(line[far], distance + sign * line.steps);
      }
    }
    return steps;
  };
  const both = [...walk("source", "target", 1), ...walk("target", "source", -1)];
  return new Map(both.sort(([, a], [, b]) => Math.abs(b) - Math.abs(a)));
}

/** The assets that lines join to the root, in any direction, without passing `without`. */
export function joinedTo(root: string, lines: Line[], without: string): Set<string> {
  const joined = new Set([root]);
  for (const asset of joined) {
    for (const { source, target } of lines) {
      const other = source === asset ? target : target === asset ? source : without;
      if (other !== without) joined.add(other);
    }
  }
  return joined;
}
