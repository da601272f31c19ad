/** Lays a scene out in layers, left to right, and routes its lines between the boxes. */

import { Graph, layout, type Point } from "@dagrejs/dagre";
import { type Box, type Line, portOf, type Scene } from "./scene";
import { BETWEEN_BOXES, settled } from "./settle";

const BETWEEN_LAYERS = 72;

/** `anchor` keeps its place, and while the scene only grows so does every box that isn't in the way. */
export function laidOut(scene: Scene, before?: Scene, anchor?: string): Scene {
  let laid = layered(scene);
  if (before) {
    const now = new Map(laid.boxes.map((box) => [box.id, box]));
    const staying = before.boxes.filter((box) => now.has(box.id));
    const was = staying.find((box) => box.id === anchor) ?? staying.find((box) => box.isRoot);
    const is = was && now.get(was.id);
    if (was && is) {
      const hasShrunk = before.boxes.some((box) => box.node && box.height > (now.get(box.id)?.height ?? 0));
      laid = shifted(laid, { x: was.x - is.x, y: was.y - is.y });
      laid = hasShrunk ? laid : settled(laid, before, was.id);
    }
  }
  const boxes = new Map(laid.boxes.map((box) => [box.id, box]));
  return {
    boxes: laid.boxes.toSorted((a, b) => a.x - b.x || a.y - b.y), // the order of the Tab key
    lines: laid.lines.map((line) => ({
      ...line,
      path: route(line, boxes.get(line.source) as Box, boxes.get(line.target) as Box),
    })),
  };
}

/** The boxes of a layer are equally wide. */
function layered(scene: Scene): Scene {
  const numbers = new Map(scene.boxes.map((box, number) => [box.id, `n${number}`]));
  const numberOf = (id: string) => numbers.get(id) ?? "";
  const graph = new Graph();
  graph.setGraph({ rankdir: "LR", ranksep: BETWEEN_LAYERS, nodesep: BETWEEN_BOXES, edgesep: 12 });
  // Of equals, dagre puts the last on top.
  for (const { id, width, height } of scene.boxes.toReversed()) graph.setNode(numberOf(id), { width, height });
  const lit = new Map(scene.boxes.map((box) => [box.id, box.lit]));
  const rowOf = (line: Line) => lit.get(line.source)?.indexOf(line.sourceColumn ?? "") ?? -1;
  const lowestFirst = scene.lines.toReversed().sort((a, b) => rowOf(b) - rowOf(a));
  for (const line of lowestFirst) graph.setEdge(numberOf(line.source), numberOf(line.target), {});
  layout(graph, { useDynamic: false });

  const centreOf = (box: Box): Point => graph.node(numberOf(box.id));
  const layers = new Map(
    [...Map.groupBy(scene.boxes, (box) => Math.round(centreOf(box).x))].map(([centre, members]) => {
      const width = Math.max(...members.map((box) => box.width));
      return [centre, { x: Math.round(centre - width / 2), width }];
    }),
  );
  return {
    boxes: scene.boxes.map((box) => {
      const { x, y } = centreOf(box);
      return { ...box, ...layers.get(Math.round(x)), y: y - box.height / 2 };
    }),
    lines: scene.lines.map((line) => {
      const points: Point[] = graph.edge(numberOf(line.source), numberOf(line.target)).points.slice(1, -1);
      const crossings = points.flatMap(({ x, y }) => {
        const layer = layers.get(Math.round(x));
        return layer ? [{ ...layer, y }] : [];
      });
      return { ...line, crossings };
    }),
  };
}

function shifted({ boxes, lines }: Scene, by: Point): Scene {
  const moved = <Thing extends Point>(thing: Thing) => ({ ...thing, x: thing.x + by.x, y: thing.y + by.y });
  return { boxes: boxes.map(moved), lines: lines.map((line) => ({ ...line, crossings: line.crossings.map(moved) })) };
}

/** Straight through each layer on the way, and curved between them. A line of a cycle runs right to left. */
function route(line: Line, source: Box, target: Box): string {
  const sign = source.x < target.x ? 1 : -1;
  const aside = sign > 0 ? 0 : -10;
  const nearSide = (thing: { x: number; width: number }) => thing.x + (sign > 0 ? 0 : thing.width);
  let [x, y] = [nearSide(source) + sign * source.width, portOf(source, line.sourceColumn) + aside];
  const parts = [`M${x},${y}`];
  function curveThenStraight(toX: number, toY: number, length: number) {
    const middle = (x + toX) / 2;
    parts.push(`C${middle},${y} ${middle},${toY} ${toX},${toY}`, `h${sign * length}`);
    [x, y] = [toX + sign * length, toY];
  }
  for (const crossing of line.crossings) curveThenStraight(nearSide(crossing), crossing.y, crossing.width);
  curveThenStraight(nearSide(target) - sign * 10, portOf(target, line.targetColumn) + aside, 3);
  return parts.join("");
}

export function boundsOf(boxes: Box[]) {
  const [x, y] = [Math.min(...boxes.map((box) => box.x)), Math.min(...boxes.map((box) => box.y))];
  const width = Math.max(...boxes.map((box) => box.x + box.width)) - x;
  return { x, y, width, height: Math.max(...boxes.map((box) => box.y + box.height)) - y };
}
