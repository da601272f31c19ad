/** Lays a scene out in layers, left to right, and routes its lines between the boxes. */

import { Graph, layout, type Point } from "@dagrejs/dagre";
import type { Line } from "./lines";
import { type Box, portOf, type Scene } from "./scene";
import { BETWEEN_BOXES, closed, settled } from "./settle";

const BETWEEN_LAYERS = 72;

/** It depends on nothing that was drawn before, so the same address gives the same layout. */
export function laidOut(scene: Scene, opened: string[]): Scene {
  const early = scene.boxes.filter((box) => !box.step).map(closed);
  const ids = new Set(early.map((box) => box.id));
  const first = rooted(
    layered({ boxes: early, lines: scene.lines.filter((line) => ids.has(line.source) && ids.has(line.target)) }),
  );
  const isExplored = scene.boxes.some((box) => box.step || box.others);
  const laid = isExplored ? settled(rooted(layered(scene)), first, opened) : first;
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
      return { ...box, ...layers.get(Math.round(x)), y: Math.round(y - box.height / 2) };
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

/** With the root at the origin. */
function rooted({ boxes, lines }: Scene): Scene {
  const root = boxes.find((box) => box.isRoot) ?? { x: 0, y: 0 };
  const moved = <Thing extends Point>(thing: Thing) => ({ ...thing, x: thing.x - root.x, y: thing.y - root.y });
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
