import { Download, List, ListFilter, PanelRight, Workflow } from "lucide-react";
import type { GraphNode } from "../api/types";
import { FullLegend } from "../graph/Legend";
import { asPng, asSvg } from "../graph/picture";
import { adjust, change, usePlace } from "../shell/place";
import { timeText } from "../text/format";
import { nameOf, ownerName, platformLabel, titleOf } from "../text/names";
import { Choice } from "../ui/Choice";
import { download } from "../ui/download";
import { IconButton } from "../ui/IconButton";
import { Menu } from "../ui/Menu";
import type { Drawing } from "./LineageView";
import { TimeMenu } from "./TimeMenu";

export function Toolbar({ drawing }: { drawing?: Drawing }) {
  const { view, panel, platform, owner, tag } = usePlace();
  return (
    <div className="toolbar">
      {view !== "why" && (
        <div className="segments">
          <button type="button" aria-pressed={view !== "list"} onClick={() => change({ view: undefined })}>
            <Workflow aria-hidden /> Graph
          </button>
          <button type="button" aria-pressed={view === "list"} onClick={() => change({ view: "list" })}>
            <List aria-hidden /> List
          </button>
        </div>
      )}
      <TimeMenu />
      <Menu icon={ListFilter} label="Filter" isActive={Boolean(platform || owner || tag)}>
        {() => <Filters nodes={drawing?.lineage.graph.nodes ?? []} />}
      </Menu>
      <span className="end" />
      <FullLegend />
      <Menu icon={Download} label="Save">
        {(close) => drawing && <Formats drawing={drawing} close={close} />}
      </Menu>
      <IconButton
        icon={PanelRight}
        label={panel ? "Show the panel" : "Hide the panel"}
        onClick={() => adjust({ panel: panel ? undefined : "off" })}
      />
    </div>
  );
}

function Filters({ nodes }: { nodes: GraphNode[] }) {
  const { platform, owner, tag } = usePlace();
  const among = (values: (node: GraphNode) => string[]) => nodes.flatMap(values).sort();
  const platforms = among((node) => [nameOf(node.fqn).platform]);
  return (
    <div className="fields">
      <Choice
        label="Platform"
        value={platform}
        options={platforms}
        spell={platformLabel}
        onChange={(platform) => change({ platform })}
      />
      <Choice
        label="Owner"
        value={owner}
        options={among((node) => node.owners)}
        spell={ownerName}
        onChange={(owner) => change({ owner })}
      />
      <Choice label="Tag" value={tag} options={among((node) => node.tags)} onChange={(tag) => change({ tag })} />
      <small>Other assets fade, so that no chain is broken.</small>
    </div>
  );
}

function Formats({ drawing: { scene, lineage }, close }: { drawing: Drawing; close: () => void }) {
  const { at, column } = usePlace();
  const { root } = lineage.graph;
  return Object.entries({ png: asPng, svg: asSvg }).map(([format, render]) => (
    <button
      key={format}
      type="button"
      className="item"
      onClick={async () => {
        close();
        const caption = `${root}${column ? ` [${column}]` : ""}, at ${at ?? timeText(Date.now())}`;
        download(await render(scene, caption), `${titleOf(root, column)}-lineage.${format}`);
      }}
    >
      Save the graph as {format.toUpperCase()}
    </button>
  ));
}
