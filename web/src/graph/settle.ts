/** Fits new boxes in among those that the reader has already seen, which move only to make room. */

import { type Box, type Line, portOf, type Scene } from "./scene";

export const BETWEEN_BOXES = 26;
const CLEARANCE = 9;
/** How hard a box holds on to the height that it wants. */
const GRIP = { anchor: 1e9, seen: 1e3, new: 1 };

type Wish = { box: Box; y: number; grip: number };

export function settled(scene: Scene, before: Scene, anchor: string): Scene {
  const seen = new Map(before.boxes.map((box) => [box.id, box.y]));
  const wanted = wantedHeights(scene, seen, anchor);
  const boxes = [...Map.groupBy(scene.boxes, (box) => box.x).values()].flatMap((layer) => {
    const wishes = layer.map((box) => {
      const grip = box.id === anchor ? GRIP.anchor : seen.has(box.id) ? GRIP.seen : GRIP.new;
      return { box, y: wanted.get(box.id) ?? box.y, grip };
    });
    return stacked(wishes.sort((a, b) => a.y - b.y || b.grip - a.grip || a.box.y - b.box.y));
  });
  return { boxes, lines: scene.lines.map((line) => threaded(line, boxes, before)) };
}

/** A new box wants to be level with the anchor if they are joined, or else with any neighbour that has a place. */
function wantedHeights({ lines }: Scene, seen: Map<string, number>, anchor: string): Map<string, number> {
  const wanted = new Map(seen);
  const isAnchors = (line: Line) => Number(line.source === anchor || line.target === anchor);
  const anchorsFirst = lines.toSorted((a, b) => isAnchors(b) - isAnchors(a));
  for (let known = 0; known < wanted.size; ) {
    known = wanted.size;
    for (const { source, target } of anchorsFirst) {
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
    let stack = { members: [box], top: y, length: box.height + BETWEEN_BOXES, grip };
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
      const above = members.slice(0, index).reduce((sum, each) => sum + each.height + BETWEEN_BOXES, 0);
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
