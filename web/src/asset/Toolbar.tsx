import { useMutation } from "@tanstack/react-query";
import { Download, List, ListFilter, PanelRight, Workflow } from "lucide-react";
import type { GraphNode } from "../api/types";
import { FullLegend } from "../graph/Legend";
import { asPng, asSvg } from "../graph/picture";
import { adjust, change, go, usePlace } from "../shell/place";
import { nameOf, ownerName, platformLabel } from "../text/names";
import { AssetPicker } from "../ui/AssetPicker";
import { Choice } from "../ui/Choice";
import { download } from "../ui/download";
import { IconButton } from "../ui/IconButton";
import { Menu } from "../ui/Menu";
import { Refusal } from "../ui/states";
import type { Drawing } from "./LineageView";
import { TimeMenu } from "./TimeMenu";

/** `isCurrent` says that the drawing is the one that the address asks for. */
export function Toolbar({ drawing, isCurrent }: { drawing?: Drawing; isCurrent: boolean }) {
  const { asset, at, ever, view, panel, platform, owner, tag } = usePlace();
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
      <AssetPicker
        label="Find a path to"
        placeholder="Find a path to…"
        time={{ at, ever: Boolean(ever) }}
        onPick={(to) => go({ asset, to, view: view === "list" ? view : undefined })}
      />
      <span className="end" />
      <FullLegend />
      <Menu icon={Download} label="Save">
        {(close) =>
          drawing && isCurrent ? (
            <Formats drawing={drawing} close={close} />
          ) : (
            <p>There is no picture to save until this view has loaded.</p>
          )
        }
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

const FORMATS = { png: asPng, svg: asSvg };

function Formats({ drawing: { scene, lineage }, close }: { drawing: Drawing; close: () => void }) {
  const name = [scene.boxes.find((box) => box.isRoot)?.name, lineage.path?.column ?? []].flat().join(".");
  const saving = useMutation({
    mutationFn: async (format: keyof typeof FORMATS) =>
      download(await FORMATS[format](scene, lineage), `${name}-lineage.${format}`),
    onSuccess: close,
  });
  return (
    <>
      {(["png", "svg"] as const).map((format) => (
        <button key={format} type="button" className="item" onClick={() => saving.mutate(format)}>
          Save the graph as {format.toUpperCase()}
        </button>
      ))}
      <Refusal error={saving.error} />
    </>
  );
}
