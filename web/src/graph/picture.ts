/** The graph as a picture that stands alone: plain SVG shapes and text, in the theme's colours. */

import { count } from "../text/format";
import { hueOf, nameOf, ownerName } from "../text/names";
import { STATES } from "../ui/Status";
import { textWidth } from "./measure";
import { type Box, HEAD, LOOKS, type Look, ROW, ROWS_IN_SIGHT, ROWS_PADDING, type Scene, stateOf } from "./scene";

const FAMILY = "Helvetica, Arial, sans-serif";
const MARGIN = 32;
const LONGEST_SIDE = 12_000;

function element(name: string, attributes: Record<string, string | number>, ...children: (Node | string)[]) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name) as SVGGraphicsElement;
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, `${value}`);
  made.append(...children);
  return made;
}

/** What the style sheet makes of a shape. */
function styled<Result>(shape: SVGElement, read: (shape: SVGGraphicsElement) => Result): Result {
  const holder = document.body.appendChild(element("svg", { class: "definitions" }, shape));
  const result = read(shape as SVGGraphicsElement);
  holder.remove();
  return result;
}

function colour(name: string): string {
  const probe = element("g", {});
  probe.style.color = `var(--${name})`;
  return styled(probe, (shape) => getComputedStyle(shape).color);
}

function strokeOf(look: Look) {
  return styled(element("path", { class: `line ${look}` }), (shape) => {
    const { stroke, strokeWidth, strokeDasharray } = getComputedStyle(shape);
    return { fill: "none", stroke, "stroke-width": strokeWidth, "stroke-dasharray": strokeDasharray };
  });
}

function label(text: string, x: number, y: number, room: number, { size = 11, weight = 400, ink = "muted" } = {}) {
  const letters = [...text.replace(/\p{Cc}/gu, " ")].slice(0, 200); // XML has no control characters
  const whole = letters.length;
  const shown = () => letters.join("") + (letters.length < whole ? "…" : "");
  while (letters.length > 1 && textWidth(shown(), size, weight, FAMILY) > room) letters.pop();
  return element("text", { x, y, "font-size": size, "font-weight": weight, fill: colour(ink) }, shown());
}

function drawn(box: Box): SVGElement {
  const { node, fold, width, height } = box;
  const border = colour(box.rank ? "bad" : box.isRoot ? "accent" : "border-strong");
  const group = element(
    "g",
    { transform: `translate(${box.x},${box.y})`, opacity: node?.matches === false ? 0.4 : 1 },
    element("rect", { width, height, rx: 8, fill: colour("surface"), stroke: border }),
  );
  if (fold) group.append(label(`${count(fold.count)} more ${fold.direction}`, 14, 26, width - 28, { size: 12 }));
  if (!node) return group;
  const { title, brief, platform } = nameOf(node.fqn, node.name);
  const state = STATES[stateOf(node) as keyof typeof STATES];
  const flags = [box.rank && `Suspect ${box.rank}`, box.isChanged && "Changed", state.label]
    .filter(Boolean)
    .join(" · ");
  const flagsWidth = textWidth(flags, 11, 400, FAMILY);
  const ink = box.rank ? "bad" : state.tone === "plain" ? "muted" : state.tone;
  const others = box.others?.map(({ name }) => name) ?? [];
  const rest = others.length > ROWS_IN_SIGHT ? [...others.slice(0, ROWS_IN_SIGHT), "…"] : others;
  group.append(
    element("circle", { cx: 17, cy: 18, r: 4, fill: colour(`hue-${hueOf(platform)}`) }),
    label(title, 28, 22, width - 38, { size: 13, weight: 600, ink: "text" }),
    label(brief, 28, 38, width - 38),
    label(node.owners.map(ownerName).join(", ") || "No owner", 12, 58, width - 32 - flagsWidth),
    label(flags, width - 12 - flagsWidth, 58, width, { ink }),
    ...[...box.lit, ...rest].map((name, row) => {
      const style = { size: 12, ink: row < box.lit.length ? "accent" : "text" };
      return label(name, 12, HEAD + ROWS_PADDING + ROW * row + 15, width - 24, style);
    }),
  );
  return group;
}

function picture({ boxes, lines }: Scene, caption: string): SVGElement {
  const strokes = new Map([...new Set(lines.map((line) => line.look))].map((look) => [look, strokeOf(look)]));
  const graph = element(
    "g",
    {},
    ...lines.map(({ path, look }) => element("path", { d: path, ...strokes.get(look), "marker-end": `url(#${look})` })),
    ...boxes.map(drawn),
  );
  const bounds = styled(graph, (shape) => shape.getBBox());
  const [left, bottom] = [bounds.x, bounds.y + bounds.height + MARGIN];
  const keys = [...strokes].flatMap(([look, stroke], row) => [
    element("path", { d: `M${left},${bottom + 18 * row + 14}h24`, ...stroke }),
    label(LOOKS[look], left + 32, bottom + 18 * row + 18, 400),
  ]);
  const arrowheads = [...strokes].map(([id, { stroke }]) => {
    const size = { markerUnits: "userSpaceOnUse", markerWidth: 8, markerHeight: 8, refX: 1, refY: 4 };
    return element(
      "marker",
      { id, orient: "auto", ...size },
      element("path", { d: "M0,0.5L7,4L0,7.5Z", fill: stroke }),
    );
  });
  const [x, y] = [left - MARGIN, bounds.y - MARGIN];
  const width = Math.ceil(Math.max(bounds.width, 480) + 2 * MARGIN);
  const height = Math.ceil(bottom + 18 * strokes.size + MARGIN - y);
  return element(
    "svg",
    { width, height, viewBox: `${x} ${y} ${width} ${height}`, "font-family": FAMILY },
    element("defs", {}, ...arrowheads),
    element("rect", { x, y, width, height, fill: colour("canvas") }),
    graph,
    label(caption, left, bottom, width - 2 * MARGIN, { ink: "text" }),
    ...keys,
  );
}

export function asSvg(scene: Scene, caption: string): Blob {
  return new Blob([new XMLSerializer().serializeToString(picture(scene, caption))], { type: "image/svg+xml" });
}

export async function asPng(scene: Scene, caption: string): Promise<Blob> {
  const image = new Image();
  image.src = URL.createObjectURL(asSvg(scene, caption));
  await image.decode();
  const scale = Math.min(2, LONGEST_SIDE / Math.max(image.width, image.height));
  const canvas = new OffscreenCanvas(image.width * scale, image.height * scale);
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  URL.revokeObjectURL(image.src);
  return canvas.convertToBlob();
}
