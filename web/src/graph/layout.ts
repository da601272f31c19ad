/** Lays a scene out in layers, left to right, and routes its lines between the boxes. */

import { Graph, layout, type OrderConstraint, type Point } from "@dagrejs/dagre";
import { type Box, HEAD, type Line, ROW, ROWS_PADDING, type Scene } from "./scene";

const BETWEEN_LAYERS = 64;
const BETWEEN_BOXES = 24;

type Layer = { centre: number; width: number };

/** Boxes that shared a layer keep their order, and `anchor` keeps its place, so the reader keeps theirs. */
export function laidOut(scene: Scene, before?: Scene, anchor?: string): Scene {
  const numbers = new Map(scene.boxes.map((box, number) => [box.id, `${number}`]));
  const numberOf = (id: string) => numbers.get(id) ?? "";
  const graph = new Graph();
  graph.setGraph({ rankdir: "LR", ranksep: BETWEEN_LAYERS, nodesep: BETWEEN_BOXES, edgesep: 12 });
  // Of equals, dagre puts the last on top.
  for (const { id, width, height } of scene.boxes.toReversed()) graph.setNode(numberOf(id), { width, height });
  for (const line of scene.lines.toReversed()) graph.setEdge(numberOf(line.source), numberOf(line.target), {});
  layout(graph, { useDynamic: false, constraints: orderOf(before, numbers) });

  const centreOf = (box: Box): number => Math.round(graph.node(numberOf(box.id)).x);
  const layers = new Map<number, Layer>();
  const boxes = new Map<string, Box>();
  for (const [centre, members] of Map.groupBy(scene.boxes, centreOf)) {
    const width = Math.max(...members.map((box) => box.width));
    layers.set(centre, { centre, width });
    const tops = members.map((box): number => graph.node(numberOf(box.id)).y - box.height / 2);
    for (const [index, box] of members.entries()) {
      boxes.set(box.id, { ...box, width, x: centre - width / 2, y: tops[index] ?? 0 });
    }
  }

  const old = before?.boxes.filter((box) => boxes.has(box.id));
  const was = old?.find((box) => box.id === anchor) ?? old?.find((box) => box.isRoot);
  const is = was && boxes.get(was.id);
  const shift = was && is ? { x: was.x - is.x, y: was.y - is.y } : { x: 0, y: 0 };
  for (const box of boxes.values()) Object.assign(box, { x: box.x + shift.x, y: box.y + shift.y });

  const lines = scene.lines.map((line) => {
    const points: Point[] = graph.edge(numberOf(line.source), numberOf(line.target)).points.slice(1, -1);
    const crossings = points.flatMap(({ x, y }) => {
      const layer = layers.get(Math.round(x));
      return layer ? [{ centre: layer.centre + shift.x, width: layer.width, y: y + shift.y }] : [];
    });
    return { ...line, path: route(line, boxes.get(line.source) as Box, boxes.get(line.target) as Box, crossings) };
  });
  return { boxes: [...boxes.values()].sort((a, b) => a.x - b.x || a.y - b.y), lines };
}

function orderOf(before: Scene | undefined, numbers: Map<string, string>): OrderConstraint[] {
  const staying = before?.boxes.filter((box) => numbers.has(box.id) && box.node) ?? [];
  return [...Map.groupBy(staying, (box) => box.x).values()].flatMap((layer) => {
    const order = layer.map((box) => numbers.get(box.id) ?? "");
    return order.slice(1).map((right, index) => ({ left: order[index] ?? right, right }));
  });
}

function portOf(box: Box, column: string | null | undefined): number {
  if (column) return box.y + HEAD + ROWS_PADDING + ROW * (box.lit.indexOf(column) + 0.5);
  return box.y + Math.min(HEAD, box.height) / 2;
}

/** Straight through each layer on the way, and curved between them. A line of a cycle runs right to left. */
function route(line: Line, source: Box, target: Box, crossings: (Layer & { y: number })[]): string {
  const sign = source.x < target.x ? 1 : -1;
  const aside = sign > 0 ? 0 : 14;
  let [x, y] = [source.x + (sign > 0 ? source.width : 0), portOf(source, line.sourceColumn) + aside];
  const parts = [`M${x},${y}`];
  function curveThenStraight(toX: number, toY: number, length: number) {
    const middle = (x + toX) / 2;
    parts.push(`C${middle},${y} ${middle},${toY} ${toX},${toY}`, `h${sign * length}`);
    [x, y] = [toX + sign * length, toY];
  }
  for (const layer of crossings) curveThenStraight(layer.centre - (sign * layer.width) / 2, layer.y, layer.width);
  const end = target.x + (sign > 0 ? 0 : target.width);
  curveThenStraight(end - sign * 10, portOf(target, line.targetColumn) + aside, 4);
  return parts.join("");
}

export function boundsOf(boxes: Box[]) {
  const [x, y] = [Math.min(...boxes.map((box) => box.x)), Math.min(...boxes.map((box) => box.y))];
  const width = Math.max(...boxes.map((box) => box.x + box.width)) - x;
  return { x, y, width, height: Math.max(...boxes.map((box) => box.y + box.height)) - y };
}
