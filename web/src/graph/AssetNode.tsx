import { Check, ChevronDown, ChevronUp, Minus } from "lucide-react";
import { use } from "react";
import type { Direction, GraphNode } from "../api/types";
import { around, change, go, select, toggled, usePlace } from "../shell/place";
import { ago, compact } from "../text/format";
import { nameOf, ownerName } from "../text/names";
import { AssetIcon } from "../ui/AssetIcon";
import { Clipped } from "../ui/Clipped";
import { Anchor } from "./anchor";
import { Flags } from "./Flags";
import { NodeColumns } from "./NodeColumns";
import type { Box, Scene } from "./scene";
import { TakeOff } from "./TakeOff";

export function AssetNode({ box, node, scene }: { box: Box; node: GraphNode; scene: Scene }) {
  const place = usePlace();
  const hold = use(Anchor);
  const isOpen = Boolean(box.others);
  const marks = {
    root: box.isRoot,
    found: box.isFound,
    selected: place.node === node.fqn && !place.from && !place.fold,
    faded: !node.matches,
    suspected: box.rank,
    dropped: node.dropped,
  };

  function toggleColumns() {
    hold(node.fqn);
    change({ open: toggled(place.open, node.fqn) });
  }

  return (
    <div className={["node", ...Object.entries(marks).flatMap(([mark, isOn]) => (isOn ? [mark] : []))].join(" ")}>
      <Expander box={box} node={node} direction="upstream" />
      <button
        type="button"
        className="node-head"
        title={node.health.written_at ? `${node.fqn}\nLast written ${ago(node.health.written_at)}` : node.fqn}
        onClick={() => select({ node: node.fqn })}
        onDoubleClick={() => go(around(place, node.fqn))}
      >
        <span className="two-lines">
          <strong>{box.label}</strong>
          <Clipped as="small" text={nameOf(node.fqn).brief} />
        </span>
        <AssetIcon fqn={node.fqn} kind={node.kind} />
      </button>
      <div className="node-foot">
        <span className="owner" title={node.owners.join(", ")}>
          {node.owners.map(ownerName).join(", ") || "No owner"}
        </span>
        {node.tags.length > 0 && (
          <span className="chip" title={node.tags.join(", ")}>
            {node.tags[0]}
            {node.tags.length > 1 && ` +${node.tags.length - 1}`}
          </span>
        )}
        <button type="button" aria-expanded={isOpen} aria-label={`Columns of ${box.name}`} onClick={toggleColumns}>
          Columns {isOpen ? <ChevronUp aria-hidden /> : <ChevronDown aria-hidden />}
        </button>
      </div>
      {(isOpen || box.lit.length > 0) && <NodeColumns box={box} />}
      {box.isHealthy && (
        <span className="healthy">
          <Check role="img" aria-label="Up to date" />
        </span>
      )}
      <div className="node-flags">
        <Flags flags={box.flags} />
      </div>
      <TakeOff box={box} scene={scene} />
      <Expander box={box} node={node} direction="downstream" />
    </div>
  );
}

function Expander({ box, node, direction }: { box: Box; node: GraphNode; direction: Direction }) {
  const place = usePlace();
  const hold = use(Anchor);
  const hidden = node[`hidden_${direction}`];
  const isOpen = place[direction]?.includes(node.fqn);
  if (!isOpen && (!hidden || box.foldedSides.includes(direction))) return null;
  const label = `${isOpen ? "Hide what is" : `Show ${hidden} more`} ${direction} of ${box.name}`;
  return (
    <button
      type="button"
      className={`expander ${direction}`}
      aria-label={label}
      title={label}
      onClick={() => {
        hold(node.fqn);
        change({ [direction]: toggled(place[direction], node.fqn) });
      }}
    >
      {isOpen ? <Minus aria-hidden /> : `+${compact(hidden)}`}
    </button>
  );
}
