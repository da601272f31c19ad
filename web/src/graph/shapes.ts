/** Plain SVG shapes and text in the theme's colours, which need no style sheet or font file. */

import { cut, textWidth } from "./measure";

export const FAMILY = "Helvetica, Arial, sans-serif";

export function element(name: string, attributes: Record<string, string | number>, ...children: (Node | string)[]) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name) as SVGGraphicsElement;
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, `${value}`);
  // XML can't hold these characters.
  made.append(
    ...children.map((each) => (typeof each === "string" ? each.replace(/[\p{Cc}\p{Cs}\ufffe\uffff]/gu, " ") : each)),
  );
  return made;
}

/** What the style sheet makes of a shape. */
export function styled<Result>(shape: SVGElement, read: (shape: SVGGraphicsElement) => Result): Result {
  const holder = document.body.appendChild(element("svg", { class: "definitions" }, shape));
  const result = read(shape as SVGGraphicsElement);
  holder.remove();
  return result;
}

/** The theme's colours, each looked up once. */
export function palette() {
  const known = new Map<string, string>();
  return (name: string): string => {
    if (!known.has(name)) {
      const probe = element("g", {});
      probe.style.color = `var(--${name})`;
      known.set(
        name,
        styled(probe, (shape) => getComputedStyle(shape).color),
      );
    }
    return known.get(name) ?? "";
  };
}

export function strokeOf(classes: string) {
  return styled(element("path", { class: classes }), (shape) => {
    const { stroke, strokeWidth, strokeDasharray, opacity } = getComputedStyle(shape);
    return { fill: "none", stroke, "stroke-width": strokeWidth, "stroke-dasharray": strokeDasharray, opacity };
  });
}

type Style = { size?: number; weight?: number; room?: number; rivals?: string[] };

/** It is cut only where the page's font would cut it. If the picture's font is wider, it is set tighter. */
export function label(text: string, x: number, y: number, fill: string, style: Style = {}) {
  const { size = 11, weight = 400, room = Infinity, rivals } = style;
  const shown = cut(text, room, { size, weight, rivals });
  const tighter = textWidth(shown, size, weight, FAMILY) > room && {
    textLength: room,
    lengthAdjust: "spacingAndGlyphs",
  };
  return element("text", { x, y, "font-size": size, "font-weight": weight, fill, ...tighter }, shown);
}

export function wrapped(text: string, room: number, size: number, weight = 400): string[] {
  const fits = (line: string) => textWidth(line, size, weight, FAMILY) <= room;
  const lines = [""];
  for (const piece of text.split(/(?<= )/).flatMap((word) => (fits(word) ? word : [...word]))) {
    if (fits(lines.at(-1) + piece)) lines[lines.length - 1] += piece;
    else lines.push(piece);
  }
  return lines;
}
