/** What is shown, as plain data. The canvas, the list and the saved picture all draw it, and add no facts of their own. */

import type { Direction, GraphNode } from "../api/types";
import { nameOf, ownerName } from "../text/names";
import { type Names, namesAmong } from "../text/shortest";
import { STATES } from "../ui/Status";
import { type Columns, columnsOn } from "./columns";
import { type Line, linesOf, stepsFrom } from "./lines";
import { cut, textWidth } from "./measure";
import type { Lineage } from "./useLineage";

export const HEAD = 68;
export const ROW = 22;
export const ROWS_PADDING = 4;
export const ROWS_IN_SIGHT = 10;
const COLUMN_FILTER = 30;
const FOLD_HEIGHT = 48;
const WIDEST = 400;
/** What a box needs beside its name, and beside a column's. */
const AROUND = { name: 64, column: 30 };

export type Flag = { label: string; tone: string; state?: string };

export type Box = Columns & {
  id: string;
  x: number;
  y: number;
  width: number;
  height: number;
  /** The step of the reader's exploring that brought it. */
  step: number;
  node?: GraphNode;
  fold?: { fqn: string; direction: Direction; count: number };
  name: string;
  /** Its name and its lit columns' names, cut to fit. */
  label: string;
  columnLabels: string[];
  /** The rest of its columns, if they are open. */
  others?: { name: string; type: string | null }[];
  foldedSides: Direction[];
  isRoot: boolean;
  /** It is the far end of the path that was asked for. */
  isFound: boolean;
  /** The reader added it, and can take it off. */
  isAdded: boolean;
  rank?: number;
  /** From the root, and negative upstream. An asset that is neither upstream nor downstream has none. */
  distance?: number;
  /** Only lines that have ended join it to the root. */
  isCutOff: boolean;
  isHealthy: boolean;
  flags: Flag[];
};

export type Scene = { boxes: Box[]; lines: Line[] };

/** The height at which a line meets a box: at a lit column, at the count of those left out, or else at the name. */
export function portOf(box: Box, column: string | null | undefined): number {
  if (!column) return box.y + FOLD_HEIGHT / 2;
  const row = box.lit.includes(column) ? box.lit.indexOf(column) : box.lit.length;
  return box.y + HEAD + ROWS_PADDING + ROW * (row + 0.5);
}

export function stateOf(node: GraphNode): string {
  return node.dropped ? "dropped" : node.health.state;
}

export function heightOf({ lit, unlit }: Columns, others?: Box["others"]): number {
  if (!lit.length && !others) return HEAD;
  const rest = others ? Math.min(ROWS_IN_SIGHT, Math.max(lit.length ? 0 : 1, others.length)) : 0;
  const filter = others && others.length > ROWS_IN_SIGHT ? COLUMN_FILTER : 0;
  return HEAD + 2 * ROWS_PADDING + ROW * (lit.length + Math.sign(unlit) + rest) + filter;
}

const NO_COLUMNS: Columns = { lit: [], indirect: [], unlit: 0 };
const BLANK = {
  ...{ ...NO_COLUMNS, x: 0, y: 0, name: "", label: "", columnLabels: [], foldedSides: [], flags: [] },
  ...{ isRoot: false, isFound: false, isAdded: false, isCutOff: false, isHealthy: false },
};

function assetBox(node: GraphNode, lineage: Lineage, columns: Columns, names: Names): Box {
  const { graph, connection, diagnosis, added } = lineage;
  const name = names(node.fqn);
  const rivals = graph.nodes.map((each) => names(each.fqn));
  const label = cut(name, WIDEST - AROUND.name, { size: 13, weight: 600, rivals });
  const style = { size: 12, weight: 500, rivals: columns.lit };
  const columnLabels = columns.lit.map((each) => cut(each, WIDEST - AROUND.column, style));
  const widths = [
    textWidth(label, 13, 600) + AROUND.name,
    textWidth(nameOf(node.fqn).brief, 11) + AROUND.name,
    Math.min(230, textWidth(`${ownerName(node.owners[0] ?? "")} ${node.tags[0] ?? ""}`, 11) + 100),
    ...columnLabels.map((each) => textWidth(each, 12, 500) + AROUND.column),
  ];
  const lit = new Set(columns.lit.map((each) => each.toLowerCase()));
  const others = node.columns?.filter((column) => !lit.has(column.name.toLowerCase()));
  return {
    ...{ ...BLANK, ...columns, id: node.fqn, step: node.step, node, name, label, columnLabels, others },
    width: Math.ceil(Math.min(WIDEST, Math.max(176, ...widths))),
    height: heightOf(columns, others),
    foldedSides: graph.folds.filter((fold) => fold.fqn === node.fqn).map((fold) => fold.direction),
    isRoot: node.fqn === graph.root,
    isFound: node.fqn === connection?.to,
    isAdded: node.step > 0 && added.includes(node.fqn),
    rank: (diagnosis?.suspects.findIndex((suspect) => suspect.fqn === node.fqn) ?? -1) + 1 || undefined,
  };
}

function foldBoxes({ graph }: Lineage): Box[] {
  return graph.folds.map(({ fqn, direction, step }) => {
    const count = graph.nodes.find((node) => node.fqn === fqn)?.[`hidden_${direction}`] ?? 0;
    const size = { width: 192, height: FOLD_HEIGHT };
    return { ...BLANK, ...size, id: `${direction} ${fqn}`, step, fold: { fqn, direction, count } };
  });
}

/** What the lines and the answers say of each box. */
function flagged(boxes: Box[], lines: Line[], { graph, changes }: Lineage): Box[] {
  const changed = new Set(changes?.map((each) => each.fqn));
  const distances = stepsFrom(graph.root, lines);
  const lasting = lines.filter((line) => line.look !== "removed" && line.look !== "past");
  const stillJoined = stepsFrom(graph.root, lasting);
  const health = (state: string): Flag => ({ ...STATES[state as keyof typeof STATES], state });
  return boxes.map((box) => {
    if (!box.node) return box;
    const state = stateOf(box.node);
    const isCutOff = distances.has(box.id) && !stillJoined.has(box.id);
    const flags = [
      box.rank ? [{ label: `Suspect ${box.rank}`, tone: "rank" }] : [],
      isCutOff && state !== "dropped" ? [{ label: "No longer linked", tone: "plain" }] : [],
      changed.has(box.id) ? [health("changed")] : [],
      state === "ok" || state === "unknown" ? [] : [health(state)],
    ].flat();
    const width = Math.max(box.width, Math.ceil(flags.reduce((sum, flag) => sum + textWidth(flag.label, 11) + 36, 16)));
    const distance = stillJoined.get(box.id) ?? distances.get(box.id);
    return { ...box, flags, width, distance, isCutOff, isHealthy: state === "ok" && !isCutOff };
  });
}

/** Nothing has a position yet. */
export function sceneOf(lineage: Lineage): Scene {
  const { graph, listed } = lineage;
  const [names, columns] = [namesAmong([...listed, ...graph.nodes]), columnsOn(lineage)];
  const assets = graph.nodes.map((node) => assetBox(node, lineage, columns.get(node.fqn) ?? NO_COLUMNS, names));
  const boxes = [...assets, ...foldBoxes(lineage)];
  const lines = linesOf(lineage, boxes);
  return { boxes: flagged(boxes, lines, lineage), lines };
}
