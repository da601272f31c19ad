import { useReactFlow, type Viewport } from "@xyflow/react";
import { type RefObject, useEffect, useEffectEvent, useLayoutEffect, useRef } from "react";
import { boundsOf } from "./layout";
import type { Box, Scene } from "./scene";

/** The minimap lies in the bottom one. */
const MARGIN = { x: 44, top: 32, bottom: 100 };
const LEAST_READABLE_ZOOM = 0.68;

function clamp(value: number, least: number, most: number): number {
  return Math.min(Math.max(value, least), most);
}

function glide() {
  return { duration: matchMedia("(prefers-reduced-motion: reduce)").matches ? 0 : 250, interpolate: "linear" as const };
}

function chiefOf(boxes: Box[], chosen?: string): Box | undefined {
  return (
    boxes.find((box) => box.id === chosen) ??
    boxes.find((box) => box.rank === 1 || box.isFound) ??
    boxes.find((box) => box.isRoot)
  );
}

/** All of the scene if it can be read at that size, and otherwise as much as fits around the chief box. */
function framing({ boxes }: Scene, frame: HTMLElement, leastZoom: number, chosen?: string): Viewport {
  const all = boundsOf(boxes);
  const chief = chiefOf(boxes, chosen) ?? all;
  const [width, height] = [frame.clientWidth - 2 * MARGIN.x, frame.clientHeight - MARGIN.top - MARGIN.bottom];
  const zoom = clamp(Math.min(width / all.width, height / all.height), leastZoom, 1);
  const offset = (room: number, start: number, length: number, centre: number) =>
    length * zoom <= room
      ? (room - length * zoom) / 2 - start * zoom
      : clamp(room / 2 - centre * zoom, room - (start + length) * zoom, -start * zoom);
  return {
    x: Math.round(MARGIN.x + offset(width, all.x, all.width, chief.x + chief.width / 2)),
    y: Math.round(MARGIN.top + offset(height, all.y, all.height, chief.y + chief.height / 2)),
    zoom,
  };
}

/** A new `subject` is framed afresh, with `chosen` in sight. Otherwise `anchor` keeps its place on the screen. */
type Aim = { subject: string; anchor?: string; chosen?: string };

export function useCamera(frame: RefObject<HTMLElement | null>, scene: Scene, { subject, anchor, chosen }: Aim) {
  const flow = useReactFlow();
  const last = useRef<{ scene: Scene; subject: string }>(null);

  /** Pans only if none of the boxes is in sight, and no further than it must. */
  function reveal(boxes: Box[], { x, y, zoom } = flow.getViewport()) {
    if (!frame.current || !last.current || !boxes.length) return;
    const { clientWidth, clientHeight } = frame.current;
    const isInSight = (box: Box) => {
      const [across, down] = [x + (box.x + box.width / 2) * zoom, y + (box.y + Math.min(box.height, 68) / 2) * zoom];
      return across > 0 && across < clientWidth && down > 0 && down < clientHeight;
    };
    if (boxes.some(isInSight)) return;
    const all = boundsOf(boxes);
    const right = clientWidth - MARGIN.x - (all.x + all.width) * zoom;
    const bottom = clientHeight - MARGIN.bottom - (all.y + all.height) * zoom;
    const panned = {
      x: clamp(x, MARGIN.x - all.x * zoom, right),
      y: clamp(y, MARGIN.top - all.y * zoom, bottom),
      zoom,
    };
    flow.setViewport(panned, glide());
  }

  const follow = useEffectEvent((scene: Scene, subject: string) => {
    const before = last.current;
    last.current = { scene, subject };
    if (before?.subject === subject) {
      const [was, is] = [before.scene, scene].map(({ boxes }) => boxes.find((box) => box.id === anchor));
      const view = { ...flow.getViewport() };
      if (was && is && (was.x !== is.x || was.y !== is.y)) {
        view.x += (was.x - is.x) * view.zoom;
        view.y += (was.y - is.y) * view.zoom;
        flow.setViewport(view, glide());
      }
      reveal(
        scene.boxes.filter((box) => !before.scene.boxes.some((old) => old.id === box.id)),
        view,
      );
    } else if (frame.current) {
      flow.setViewport(framing(scene, frame.current, LEAST_READABLE_ZOOM, chosen));
    }
  });
  const isReady = flow.viewportInitialized;
  useLayoutEffect(() => {
    if (isReady) follow(scene, subject);
  }, [isReady, scene, subject]);

  // A phone that is turned must not lose the chief box. Its keyboard changes only the height.
  const windowWidth = useRef(innerWidth);
  const onResize = useEffectEvent(() => {
    const chief = chiefOf(scene.boxes, chosen);
    if (chief && innerWidth < windowWidth.current) reveal([chief]);
    windowWidth.current = innerWidth;
  });
  useEffect(() => {
    addEventListener("resize", onResize);
    return () => removeEventListener("resize", onResize);
  }, []);

  return {
    reveal,
    fit: () => frame.current && flow.setViewport(framing(scene, frame.current, 0.05), glide()),
    zoomIn: () => flow.zoomIn(glide()),
    zoomOut: () => flow.zoomOut(glide()),
  };
}
