import { Info } from "lucide-react";
import { Menu } from "../ui/Menu";
import { Status } from "../ui/Status";
import { LOOKS, type Look, type Scene } from "./scene";

const STATES = {
  ok: "A tick: its last run succeeded",
  failed: "Its last run failed",
  test_failed: "A test of its data fails",
  late: "Overdue, by its own rhythm",
  dropped: "Gone, but it fed something live",
};

export function Key({ look }: { look: Look }) {
  return (
    <li>
      <svg width={26} height={8} aria-hidden="true">
        <path d="M1,4h24" className={`line ${look}`} />
      </svg>
      {LOOKS[look]}
    </li>
  );
}

const EVERY_LOOK = Object.keys(LOOKS) as Look[];

/** Only the lines that are on the screen. */
export function Legend({ scene }: { scene: Scene }) {
  const used = EVERY_LOOK.filter((look) => look !== "group" && scene.lines.some((line) => line.look === look));
  return (
    <ul className="legend" aria-label="Lines in this graph" hidden={!used.length}>
      {used.map((look) => (
        <Key key={look} look={look} />
      ))}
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
