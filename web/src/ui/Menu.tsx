import type { LucideIcon } from "lucide-react";
import { type ReactNode, useId, useRef } from "react";

type Props = { icon: LucideIcon; label: string; isActive?: boolean; children: (close: () => void) => ReactNode };

/** On the browser's own popover, which Escape or a click elsewhere closes. */
export function Menu({ icon: Icon, label, isActive, children }: Props) {
  const id = useId();
  const popover = useRef<HTMLDivElement>(null);

  function placeUnder(button: HTMLElement) {
    const { bottom, left, right } = button.getBoundingClientRect();
    const across = left < innerWidth / 2 ? `${left}px auto` : `auto ${innerWidth - right}px`;
    popover.current?.style.setProperty("--top", `${bottom + 6}px`);
    popover.current?.style.setProperty("--across", across);
  }

  return (
    <>
      <button
        type="button"
        className={isActive ? "button active" : "button"}
        popoverTarget={id}
        onClick={(event) => placeUnder(event.currentTarget)}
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
