import { X } from "lucide-react";
import { type ReactNode, useEffect, useRef } from "react";
import { adjust, select, usePlace } from "../shell/place";
import { sentence } from "../text/format";
import { Breakable } from "../ui/Breakable";
import { IconButton } from "../ui/IconButton";

export function PanelHead({
  title,
  under,
  icon,
  children,
}: {
  title: string;
  under: string;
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
          <Breakable text={title} />
        </h2>
        <small>
          <Breakable text={under} />
        </small>
      </div>
      {children}
      {isSelection && <IconButton icon={X} label="Close" onClick={() => select({})} />}
    </div>
  );
}

/** The first, unless the address names another of them. */
export function useTab(tabs: string[]) {
  const { tab } = usePlace();
  return tabs.find((each) => each === tab) ?? tabs[0];
}

export function Tabs({ tabs, children }: { tabs: string[]; children?: ReactNode }) {
  const tab = useTab(tabs);
  return (
    <div className="tabs">
      {tabs.map((each) => (
        <button key={each} type="button" aria-current={each === tab} onClick={() => adjust({ tab: each })}>
          {sentence(each)}
        </button>
      ))}
      {children}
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
