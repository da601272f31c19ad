/** What is drawn, as plain data. The canvas and the saved picture both draw it. */

import type { Direction, Edge, GraphNode } from "../api/types";
import { nameOf, ownerName } from "../text/names";
import { textWidth } from "./measure";
import type { Lineage } from "./useLineage";

export const HEAD = 68;
export const ROW = 22;
export const ROWS_PADDING = 4;
export const ROWS_IN_SIGHT = 10;
export const COLUMN_FILTER = 30;
const MOST_LIT = 12;
const FOLD_HEIGHT = 48;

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
  group: "Group or container",
};
export type Look = keyof typeof LOOKS;

export type Box = {
  id: string;
  x: number;
  y: number;
  width: number;
  height: number;
  node?: GraphNode;
  fold?: { fqn: string; direction: Direction; count: number };
  /** The columns on the chosen column's path. */
  lit: string[];
  /** Those of them that carry no values along it. */
  indirect: string[];
  /** The rest of its columns, if they are open. */
  others?: { name: string; type: string | null }[];
  foldedSides: Direction[];
  isRoot: boolean;
  rank?: number;
  isChanged: boolean;
};

export type Line = {
  source: string;
  target: string;
  look: Look;
  sourceColumn?: string | null;
  targetColumn?: string | null;
  /** Where it passes the layers between its ends. */
  crossings: { x: number; y: number; width: number }[];
  path: string;
};

export type Scene = { boxes: Box[]; lines: Line[] };

export function same(a: string | null | undefined, b: string | null | undefined): boolean {
  return a?.toLowerCase() === b?.toLowerCase();
}

/** The height at which a line meets a box: at a lit column, or else at the name. */
export function portOf(box: Box, column: string | null | undefined): number {
  return box.y + (column ? HEAD + ROWS_PADDING + ROW * (box.lit.indexOf(column) + 0.5) : FOLD_HEIGHT / 2);
}

export function lookOf(edge: Edge): Look {
  if (!edge.current) return "past";
  if (edge.stale) return "stale";
  return edge.evidence === "declared" || edge.evidence === "assumed" ? edge.evidence : "plain";
}

export function stateOf(node: GraphNode): string {
  return node.dropped ? "dropped" : node.health.state;
}

function litColumns({ graph, path }: Lineage): Map<string, string[]> {
  const lit = new Map<string, string[]>();
  if (!path) return lit;
  const add = (asset: string, column: string | null) => {
    const known = lit.get(asset) ?? [];
    if (column && column !== "*" && known.length < MOST_LIT && !known.some((each) => same(each, column))) {
      lit.set(asset, [...known, column]);
    }
  };
  add(graph.root, path.column);
  const directFirst = [...path.upstream, ...path.downstream].sort(
    (a, b) => Number(a.type === "INDIRECT") - Number(b.type === "INDIRECT"),
  );
  for (const edge of directFirst) {
    add(edge.source, edge.source_column);
    add(edge.target, edge.target_column);
  }
  return lit;
}

function carriersOf({ graph, path }: Lineage): Set<string> {
  const direct = [...(path?.upstream ?? []), ...(path?.downstream ?? [])].filter((edge) => edge.type !== "INDIRECT");
  const ends = direct.flatMap((edge) => [
    [edge.source, edge.source_column],
    [edge.target, edge.target_column],
  ]);
  return new Set([[graph.root, path?.column], ...ends].map(([asset, column]) => `${asset} ${column?.toLowerCase()}`));
}

function widthOf(node: GraphNode, columns: string[]): number {
  const { title, brief } = nameOf(node.fqn, node.name);
  const footer = [ownerName(node.owners[0] ?? ""), node.tags[0] ?? ""].join(" ");
  const widths = [
    textWidth(title, 13, 600) + 64,
    textWidth(brief, 11) + 64,
    Math.min(230, textWidth(footer, 11) + 100),
  ];
  return Math.ceil(Math.min(400, Math.max(176, ...widths, ...columns.map((name) => textWidth(name, 12, 500) + 30))));
}

function heightOf(lit: string[], others: Box["others"]): number {
  if (!lit.length && !others) return HEAD;
  const rest = others ? Math.min(ROWS_IN_SIGHT, Math.max(lit.length ? 0 : 1, others.length)) : 0;
  const filter = others && others.length > ROWS_IN_SIGHT ? COLUMN_FILTER : 0;
  return HEAD + 2 * ROWS_PADDING + ROW * (lit.length + rest) + filter;
}

function boxesOf(lineage: Lineage): Box[] {
  const { graph, diagnosis, changes } = lineage;
  const litBy = litColumns(lineage);
  const carriers = carriersOf(lineage);
  const changed = new Set(changes?.map((each) => each.fqn));
  const blank = { x: 0, y: 0, lit: [], indirect: [], foldedSides: [], isRoot: false, isChanged: false };
  const assets = graph.nodes.map((node): Box => {
    const onPath = litBy.get(node.fqn) ?? [];
    const indirect = onPath.filter((name) => !carriers.has(`${node.fqn} ${name.toLowerCase()}`));
    // Their lines mostly end at a name, above all columns, so on top they cross the fewest.
    const lit = [...indirect, ...onPath.filter((name) => !indirect.includes(name))];
    const others = node.columns?.filter((column) => !lit.some((name) => same(name, column.name)));
    return {
      ...blank,
      ...{ id: node.fqn, node, lit, indirect, others, width: widthOf(node, lit), height: heightOf(lit, others) },
      foldedSides: graph.folds.filter((fold) => fold.fqn === node.fqn).map((fold) => fold.direction),
      isRoot: node.fqn === graph.root,
      rank: (diagnosis?.suspects.findIndex((suspect) => suspect.fqn === node.fqn) ?? -1) + 1 || undefined,
      isChanged: changed.has(node.fqn),
    };
  });
  const folds = graph.folds.map(({ fqn, direction }): Box => {
    const count = graph.nodes.find((node) => node.fqn === fqn)?.[`hidden_${direction}`] ?? 0;
    return { ...blank, id: `${direction} ${fqn}`, width: 192, height: FOLD_HEIGHT, fold: { fqn, direction, count } };
  });
  return [...assets, ...folds];
}

const PRECEDENCE: Look[] = ["plain", "declared", "assumed", "stale", "past"];

function linesOf({ graph, path, diagnosis, changes }: Lineage, boxes: Box[]): Line[] {
  const lit = new Map(boxes.map((box) => [box.id, box.lit]));
  const lines = new Map<string, Line>();
  const pairs = new Set<string>();
  /** The first line between two points stands. */
  function add(source: string, target: string, look: Look, from?: string | null, to?: string | null) {
    const pair = JSON.stringify([source, target]);
    const isOfColumns = look === "direct" || look === "indirect";
    if (!lit.has(source) || !lit.has(target) || source === target || (pairs.has(pair) && !isOfColumns)) return;
    const sourceColumn = lit.get(source)?.find((name) => same(name, from));
    const targetColumn = lit.get(target)?.find((name) => same(name, to));
    const key = JSON.stringify([pair, sourceColumn, targetColumn]);
    if (!lines.has(key)) lines.set(key, { source, target, look, sourceColumn, targetColumn, crossings: [], path: "" });
    pairs.add(pair);
  }

  const steps = path ? [...path.upstream, ...path.downstream] : [];
  for (const look of ["direct", "indirect"] as const) {
    for (const edge of steps.filter((each) => (each.type === "INDIRECT") === (look === "indirect"))) {
      add(edge.source, edge.target, look, edge.source_column, edge.target_column);
    }
  }
  for (const gap of path?.gaps ?? []) add(gap.source, gap.target, "gap");
  for (const { path: route } of diagnosis?.suspects ?? []) {
    for (const [index, asset] of route.slice(1).entries()) add(route[index] ?? asset, asset, "suspect");
  }
  for (const { kind, change, source, fqn, link_stands } of changes ?? []) {
    if (kind === "edge" && source && change !== "changed" && !link_stands) add(source, fqn, change);
  }
  const surestFirst = graph.edges.toSorted((a, b) => PRECEDENCE.indexOf(lookOf(a)) - PRECEDENCE.indexOf(lookOf(b)));
  for (const edge of surestFirst) add(edge.source, edge.target, lookOf(edge));
  for (const { id, node, fold } of boxes) {
    if (node?.contained) add(graph.root, id, "group");
    if (fold?.direction === "upstream") add(id, fold.fqn, "group");
    if (fold?.direction === "downstream") add(fold.fqn, id, "group");
  }
  return [...lines.values()];
}

/** Nothing has a position yet. */
export function sceneOf(lineage: Lineage): Scene {
  const boxes = boxesOf(lineage);
  return { boxes, lines: linesOf(lineage, boxes) };
}
