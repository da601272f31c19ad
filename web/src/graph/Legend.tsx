import { Info } from "lucide-react";
import { Menu } from "../ui/Menu";
import { Status } from "../ui/Status";
import { LOOKS, type Look, looksIn, ON_ROUTE } from "./lines";
import type { Scene } from "./scene";

const STATES = {
  ok: "A tick: its last run succeeded",
  failed: "Its last run failed",
  test_failed: "A test of its data fails",
  late: "Overdue, by its own rhythm",
  dropped: "Gone, but it fed something live",
};

export function Stroke({ look }: { look: Look | "halo" }) {
  return (
    <svg width={26} height={8} aria-hidden="true">
      <path d="M1,4h24" className={look === "halo" ? look : `line ${look}`} />
    </svg>
  );
}

/** A link's look in words, unless it is the usual one. */
export function LookNote({ look }: { look: Look }) {
  if (look === "plain") return null;
  return (
    <small className="look">
      <Stroke look={look} />
      {LOOKS[look]}
    </small>
  );
}

export function Key({ look }: { look: Look | "halo" }) {
  return (
    <li>
      <Stroke look={look} />
      {look === "halo" ? ON_ROUTE : LOOKS[look]}
    </li>
  );
}

const EVERY_LOOK = Object.keys(LOOKS) as Look[];

/** Only the lines that are on the screen. */
export function Legend({ scene }: { scene: Scene }) {
  const used = looksIn(scene.lines).filter((look) => look !== "group");
  return (
    <ul className="legend" aria-label="Lines in this graph" hidden={!used.length}>
      {used.map((look) => (
        <Key key={look} look={look} />
      ))}
      {scene.lines.some((line) => line.isOnRoute) && <Key look="halo" />}
    </ul>
  );
}

export function FullLegend() {
  return (
    <Menu icon={Info} label="Legend">
      {() => (
        <ul className="legend full">
          {EVERY_LOOK.map((look) => (
            <Key key={look} look={look} />
          ))}
          <Key look="halo" />
          {Object.entries(STATES).map(([state, meaning]) => (
            <li key={state} className="state">
              <Status state={state} />
              {meaning}
            </li>
          ))}
        </ul>
      )}
    </Menu>
  );
}
