import { useLayoutEffect, useRef } from "react";

const KEPT_AT_THE_END = 14;

function mark(line: Element) {
  const wanted = line.firstElementChild?.scrollWidth ?? 0;
  line.toggleAttribute("data-cut", wanted > line.clientWidth + 1);
}

const watcher = new ResizeObserver((entries) => {
  // Marking can resize a line, which an observer may not do in the same frame.
  requestAnimationFrame(() => {
    for (const { target } of entries) mark(target);
  });
});

/** One line that is cut in the middle if it must be, since long names often differ only at the end. */
export function Clipped({ text, as: Tag = "span" }: { text: string; as?: "span" | "h1" | "small" }) {
  const line = useRef<HTMLHeadingElement>(null);
  // Other text may need cutting at the same width.
  useLayoutEffect(() => {
    const element = line.current;
    if (!element) return;
    watcher.observe(element);
    return () => watcher.unobserve(element);
  }, [text]);
  const letters = [...text];
  return (
    <Tag
      ref={line}
      className="clipped"
      data-end={letters.slice(-Math.min(KEPT_AT_THE_END, Math.ceil(letters.length / 2))).join("")}
    >
      <span>{text}</span>
    </Tag>
  );
}
