import type { LucideIcon } from "lucide-react";
import { type ReactNode, useId, useRef } from "react";

const ROOM_NEEDED = 280;

type Props = { icon: LucideIcon; label: string; isActive?: boolean; children: (close: () => void) => ReactNode };

/** On the browser's own popover, which Escape or a click elsewhere closes. */
export function Menu({ icon: Icon, label, isActive, children }: Props) {
  const id = useId();
  const popover = useRef<HTMLDivElement>(null);

  function placeBy(button: HTMLElement) {
    const { top, bottom, left, right } = button.getBoundingClientRect();
    const across = left < innerWidth / 2 ? `${left}px auto` : `auto ${innerWidth - right}px`;
    const opensUp = innerHeight - bottom < Math.min(top, ROOM_NEEDED);
    const offset = 6 + (opensUp ? innerHeight - top : bottom);
    popover.current?.style.setProperty("--offset", `${offset}px`);
    popover.current?.style.setProperty("--down", opensUp ? `auto ${offset}px` : `${offset}px auto`);
    popover.current?.style.setProperty("--across", across);
  }

  return (
    <>
      <button
        type="button"
        className={isActive ? "button active" : "button"}
        popoverTarget={id}
        onClick={(event) => placeBy(event.currentTarget)}
      >
        <Icon aria-hidden />
        {label}
      </button>
      <div ref={popover} id={id} popover="auto" className="menu">
        {children(() => popover.current?.hidePopover())}
      </div>
    </>
  );
}
