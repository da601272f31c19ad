import { X } from "lucide-react";
import { type ReactNode, useEffect, useRef } from "react";
import { select, usePlace } from "../shell/place";
import { IconButton } from "../ui/IconButton";

export function PanelHead({
  title,
  under,
  icon,
  children,
}: {
  title: string;
  under: ReactNode;
  icon?: ReactNode;
  children?: ReactNode;
}) {
  const isSelection = Boolean(usePlace().node);
  const heading = useRef<HTMLHeadingElement>(null);
  // The button that led here may have gone with the last panel, and the keyboard's place with it.
  useEffect(() => {
    if (isSelection && document.activeElement === document.body) heading.current?.focus();
  }, [isSelection]);
  return (
    <div className="panel-head">
      {icon}
      <div className="two-lines wrapping">
        <h2 ref={heading} tabIndex={-1}>
          {title}
        </h2>
        <small>{under}</small>
      </div>
      {children}
      {isSelection && <IconButton icon={X} label="Close" onClick={() => select({})} />}
    </div>
  );
}

export function PanelBody({ children }: { children: ReactNode }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <div className="panel-body" tabIndex={0}>
      {children}
    </div>
  );
}
