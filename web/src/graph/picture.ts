/** The scene as a picture that stands alone, with its subject, its period, its notes and its legend. */

import { count, plural } from "../text/format";
import { hueOf, nameOf, ownerName } from "../text/names";
import { LOOKS, looksIn, ON_ROUTE } from "./lines";
import { textWidth } from "./measure";
import { notesOf } from "./notes";
import { type Box, HEAD, ROW, ROWS_IN_SIGHT, ROWS_PADDING, type Scene } from "./scene";
import { element, FAMILY, label, palette, strokeOf, styled, wrapped } from "./shapes";
import type { Lineage } from "./useLineage";

const MARGIN = 32;
const LEADING = 18;
const NARROWEST = 560;
const LONGEST_SIDE = 12_000;
const INKS: Record<string, string> = { plain: "muted", rank: "bad" };

type Colour = ReturnType<typeof palette>;

function pill(text: string, ink: string, y: number, left: (width: number) => number, colour: Colour) {
  const width = Math.ceil(textWidth(text, 11, 400, FAMILY)) + 12;
  const x = left(width);
  const frame = element("rect", { x, y, width, height: 18, rx: 9, fill: colour("surface"), stroke: colour(ink) });
  return { x, shapes: [frame, label(text, x + 6, y + 13, colour(ink))] };
}

/** Its flags along the top, and on each side the count of neighbours that are not drawn. */
function marks({ node, width, flags, foldedSides }: Box, colour: Colour): SVGElement[] {
  let right = width - 4;
  const shapes = flags.toReversed().flatMap(({ label: text, tone }) => {
    const made = pill(text, INKS[tone] ?? tone, -11, (own) => right - own - 4, colour);
    right = made.x;
    return made.shapes;
  });
  for (const side of ["upstream", "downstream"] as const) {
    const hidden = node?.[`hidden_${side}`];
    const left = (own: number) => (side === "upstream" ? 5 - own : width - 3);
    if (hidden && !foldedSides.includes(side))
      shapes.push(...pill(`+${count(hidden)}`, "accent", 46, left, colour).shapes);
  }
  return shapes;
}

function columns({ lit, columnLabels, unlit, others = [], width }: Box, colour: Colour): SVGElement[] {
  const rest = others.map(({ name }) => name);
  const more = (number: number) => (number > 0 ? [`+${plural(number, "more column")}`] : []);
  const rows = [...columnLabels, ...more(unlit), ...rest.slice(0, ROWS_IN_SIGHT), ...more(rest.length - ROWS_IN_SIGHT)];
  return rows.map((name, row) => {
    const ink = colour(row < lit.length + Math.sign(unlit) ? "accent" : "text");
    return label(name, 12, HEAD + ROWS_PADDING + ROW * row + 15, ink, { size: 12, room: width - 24, rivals: rest });
  });
}

function drawn(box: Box, colour: Colour): SVGElement {
  const { node, fold, width, height } = box;
  const ink = box.rank ? "bad" : box.isRoot || box.isFound ? "accent" : undefined;
  const border = { stroke: colour(ink ?? "border-strong"), "stroke-width": ink ? 2 : 1 };
  const group = element(
    "g",
    { transform: `translate(${box.x},${box.y})`, opacity: node?.matches === false ? 0.4 : 1 },
    element("rect", { width, height, rx: 8, fill: colour("surface"), ...border }),
  );
  if (fold) group.append(label(`${count(fold.count)} more ${fold.direction}`, 14, 28, colour("accent"), { size: 12 }));
  if (!node) return group;
  const { brief, platform } = nameOf(node.fqn);
  const footer = [node.owners.map(ownerName).join(", ") || "No owner", node.tags.join(", ")]
    .filter(Boolean)
    .join(" · ");
  group.append(
    element("title", {}, node.fqn),
    element("circle", { cx: 17, cy: 19, r: 4, fill: colour(`hue-${hueOf(platform)}`) }),
    label(box.label, 28, 24, colour("text"), { size: 13, weight: 600, room: width - 38 }),
    label(brief, 28, 39, colour("muted"), { room: width - 38 }),
    label(footer, 12, 59, colour("muted"), { room: width - (box.isHealthy ? 86 : 24) }),
    ...(box.isHealthy ? [label("Up to date", width - 66, 59, colour("good"))] : []),
    ...marks(box, colour),
    ...columns(box, colour),
  );
  return group;
}

/** With the year, since a picture is kept. */
function period({ time: { at, since, ever }, diagnosis, readAt }: Lineage): string {
  const stamp = (time: string) => time.replace("T", " ").replace("Z", " UTC");
  const end = stamp(at ?? `${new Date(readAt).toISOString().slice(0, 16)}Z`);
  if (since) return `${diagnosis ? "Causes" : "Changes"} from ${stamp(since)} to ${end}`;
  if (ever) return `All time: every link that a run ever showed, up to ${end}`;
  return `${diagnosis ? "Suspects, as" : "As"} it was on ${end}`;
}

function picture(scene: Scene, lineage: Lineage): SVGElement {
  const { boxes, lines } = scene;
  const colour = palette();
  const looks = looksIn(lines);
  const strokes = new Map(looks.map((look) => [look, strokeOf(`line ${look}`)]));
  const [routed, halo] = [lines.filter((line) => line.isOnRoute), strokeOf("halo")];
  const graph = element(
    "g",
    {},
    ...routed.map(({ path }) => element("path", { d: path, ...halo })),
    ...lines.map(({ path, look, isAssumed, isFaded }) => {
      const stroke = isAssumed ? strokeOf(`line ${look} assumed`) : strokes.get(look);
      return element("path", { d: path, ...stroke, opacity: isFaded ? 0.3 : 1, "marker-end": `url(#${look})` });
    }),
    ...boxes.map((box) => drawn(box, colour)),
  );
  const bounds = styled(graph, (shape) => shape.getBBox());
  const [left, room] = [bounds.x, Math.max(bounds.width, NARROWEST)];

  const column = lineage.path?.column ?? lineage.diagnosis?.column;
  const heading = wrapped(`${lineage.graph.root}${column ? ` [${column}]` : ""}`, room, 13, 600);
  const hasCounts = boxes.some(({ node }) => node?.hidden_upstream || node?.hidden_downstream);
  const notes = [
    period(lineage),
    ...notesOf(lineage, scene).map((note) => note.text),
    ...(hasCounts ? ["A count beside an asset is of its neighbours that are not drawn."] : []),
  ];
  const captions = [...heading, ...notes.flatMap((note) => wrapped(note, room, 12))];
  const top = bounds.y - MARGIN - LEADING * captions.length;
  const caption = captions.map((text, row) =>
    label(
      text,
      left,
      top + LEADING * row + 13,
      colour("text"),
      row < heading.length ? { size: 13, weight: 600 } : { size: 12 },
    ),
  );

  const bottom = bounds.y + bounds.height + MARGIN;
  const keys = looks.map((look) => ({ text: LOOKS[look], stroke: strokes.get(look) }));
  if (routed.length) keys.push({ text: ON_ROUTE, stroke: halo });
  const legend = keys.flatMap(({ text, stroke }, row) => [
    element("path", { d: `M${left},${bottom + LEADING * row}h24`, ...stroke }),
    label(text, left + 32, bottom + LEADING * row + 4, colour("muted")),
  ]);
  const arrowheads = [...strokes].map(([id, { stroke }]) => {
    const size = { markerUnits: "userSpaceOnUse", markerWidth: 8, markerHeight: 8, refX: 1, refY: 4 };
    return element(
      "marker",
      { id, orient: "auto", ...size },
      element("path", { d: "M0,0.5L7,4L0,7.5Z", fill: stroke }),
    );
  });

  const [x, y] = [left - MARGIN, top - MARGIN];
  const [width, height] = [Math.ceil(room + 2 * MARGIN), Math.ceil(bottom + LEADING * keys.length + MARGIN / 2 - y)];
  return element(
    "svg",
    { width, height, viewBox: `${x} ${y} ${width} ${height}`, "font-family": FAMILY },
    element("defs", {}, ...arrowheads),
    element("rect", { x, y, width, height, fill: colour("canvas") }),
    ...[...caption, graph, ...legend],
  );
}

export function asSvg(scene: Scene, lineage: Lineage): Blob {
  return new Blob([new XMLSerializer().serializeToString(picture(scene, lineage))], { type: "image/svg+xml" });
}

export async function asPng(scene: Scene, lineage: Lineage): Promise<Blob> {
  const image = new Image();
  image.src = URL.createObjectURL(asSvg(scene, lineage));
  await image.decode();
  const scale = Math.min(2, LONGEST_SIDE / Math.max(image.width, image.height));
  const canvas = new OffscreenCanvas(image.width * scale, image.height * scale);
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  URL.revokeObjectURL(image.src);
  return canvas.convertToBlob();
}
