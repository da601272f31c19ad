/**
 * Replays the reader's steps on the first drawing. Each fits new boxes in among those before it, which move only to
 * make room. So exploring keeps the graph still, and yet an address always gives the same layout.
 */

import type { Line } from "./lines";
import { type Box, heightOf, portOf, type Scene } from "./scene";

export const BETWEEN_BOXES = 26;
const CLEARANCE = 9;
const FARTHEST = 700;
/** How hard a box holds on to the height that it wants. */
const GRIP = { anchor: 1e9, seen: 1e3, new: 1 };

type Wish = { box: Box; y: number; grip: number };

const lengthOf = (box: Box) => box.height + BETWEEN_BOXES;

export function closed(box: Box): Box {
  return box.others ? { ...box, height: heightOf(box) } : box;
}

/** `whole` gives each box its layer, and `first` the heights to start from. */
export function settled(whole: Scene, first: Scene, opened: string[]): Scene {
  let boxes = first.boxes;
  const steps = [...new Set(whole.boxes.map((box) => box.step))].sort((a, b) => a - b);
  for (const step of steps) {
    boxes = fitted(whole.boxes.filter((box) => box.step <= step).map(closed), boxes, whole.lines);
  }
  const open = new Set<string>();
  for (const id of [...opened, ...whole.boxes.map((box) => box.id)]) {
    if (open.has(id) || !whole.boxes.some((box) => box.id === id && box.others)) continue;
    open.add(id);
    const grown = whole.boxes.map((box) => (open.has(box.id) ? box : closed(box)));
    boxes = fitted(grown, boxes, whole.lines, id);
  }
  return { boxes, lines: whole.lines.map((line) => threaded(line, boxes, first)) };
}

function fitted(boxes: Box[], before: Box[], lines: Line[], anchor?: string): Box[] {
  const seen = new Map(before.map((box) => [box.id, box.y]));
  const wanted = wantedHeights(new Set(boxes.map((box) => box.id)), lines, seen);
  return [...Map.groupBy(boxes, (box) => box.x).values()].flatMap((layer) => {
    const { fresh = [], old = [] } = Object.groupBy(layer, (box) => (seen.has(box.id) ? "old" : "fresh"));
    const wishes = old.map((box) => ({
      box,
      y: seen.get(box.id) ?? 0,
      grip: box.id === anchor ? GRIP.anchor : GRIP.seen,
    }));
    let y = roomFor(fresh, wanted.get(fresh[0]?.id ?? "") ?? fresh[0]?.y ?? 0, wishes);
    const newcomers = fresh.map((box) => {
      y += lengthOf(box);
      return { box, y: y - lengthOf(box), grip: GRIP.new };
    });
    return stacked([...wishes, ...newcomers].sort((a, b) => a.y - b.y || b.grip - a.grip));
  });
}

/** Where a stack of new boxes begins: in the nearest free room, or among the others if all room is far away. */
function roomFor(boxes: Box[], wanted: number, taken: Wish[]): number {
  const length = boxes.reduce((sum, box) => sum + lengthOf(box), 0);
  const best = wanted - (length - (boxes[0] ? lengthOf(boxes[0]) : 0)) / 2;
  const free = [best, ...taken.flatMap(({ box, y }) => [y + lengthOf(box), y - length])]
    .filter((top) => taken.every(({ box, y }) => top >= y + lengthOf(box) || top + length <= y))
    .sort((a, b) => Math.abs(a - best) - Math.abs(b - best));
  return free.find((top) => Math.abs(top - best) < FARTHEST + length / 2) ?? best;
}

/** A new box wants to be level with a neighbour that has a place. */
function wantedHeights(present: Set<string>, all: Line[], seen: Map<string, number>): Map<string, number> {
  const wanted = new Map(seen);
  const lines = all.filter((line) => present.has(line.source) && present.has(line.target));
  for (let known = 0; known < wanted.size; ) {
    known = wanted.size;
    for (const { source, target } of lines) {
      const y = wanted.get(source) ?? wanted.get(target);
      for (const end of [source, target]) if (y !== undefined && !wanted.has(end)) wanted.set(end, y);
    }
  }
  return wanted;
}

/** Boxes that would overlap pool into a stack, which sits where their wishes balance. */
function stacked(wishes: Wish[]): Box[] {
  const stacks: { members: Box[]; top: number; length: number; grip: number }[] = [];
  for (const { box, y, grip } of wishes) {
    let stack = { members: [box], top: y, length: lengthOf(box), grip };
    for (let above = stacks.at(-1); above && above.top + above.length > stack.top; above = stacks.at(-1)) {
      stacks.pop();
      const pooled = above.grip + stack.grip;
      const top = (above.grip * above.top + stack.grip * (stack.top - above.length)) / pooled;
      stack = { members: [...above.members, ...stack.members], top, length: above.length + stack.length, grip: pooled };
    }
    stacks.push(stack);
  }
  return stacks.flatMap(({ members, top }) =>
    members.map((box, index) => {
      const above = members.slice(0, index).reduce((sum, each) => sum + lengthOf(each), 0);
      return { ...box, y: Math.round(top + above) };
    }),
  );
}

/** A long line crosses each layer where it did, or else on its straight way, but never through a box. */
function threaded(line: Line, boxes: Box[], before: Scene): Line {
  const [source, target] = [line.source, line.target].map((id) => boxes.find((box) => box.id === id)) as [Box, Box];
  const [start, end] = [portOf(source, line.sourceColumn), portOf(target, line.targetColumn)];
  const old = before.lines.find((each) => each.source === line.source && each.target === line.target)?.crossings;
  const crossings = line.crossings.map((crossing, index, all) => {
    const straight = start + ((end - start) * (index + 1)) / (all.length + 1);
    const y = (old?.length === all.length ? old[index]?.y : undefined) ?? straight;
    const hit = boxes.find(
      (box) => box.x === crossing.x && y > box.y - CLEARANCE && y < box.y + box.height + CLEARANCE,
    );
    if (!hit) return { ...crossing, y };
    const isNearerTop = y < hit.y + hit.height / 2;
    return { ...crossing, y: isNearerTop ? hit.y - BETWEEN_BOXES + CLEARANCE : hit.y + hit.height + CLEARANCE };
  });
  return { ...line, crossings };
}
