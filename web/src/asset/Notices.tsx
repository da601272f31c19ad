import type { ReactNode } from "react";
import { useMayEdit } from "../api/queries";
import type { Lineage } from "../graph/useLineage";
import { change, type Place, UNFILTERED, usePlace } from "../shell/place";
import { moment, plural } from "../text/format";
import { ownerName, platformLabel } from "../text/names";
import { TimeNotice } from "./TimeNotice";

function Notice({ children, undo, to }: { children: ReactNode; undo?: string; to?: Place }) {
  return (
    <div className="notice" role="status">
      {children}
      {to && (
        <button type="button" className="text-button end" onClick={() => change(to)}>
          {undo}
        </button>
      )}
    </div>
  );
}

/** Says whenever the view is not the whole of the present, with the way back. */
export function Notices({ lineage }: { lineage?: Lineage }) {
  const { at, platform, owner, tag } = usePlace();
  const remedy = useMayEdit() ? " If something does, add it under Links." : "";
  const graph = lineage?.graph;
  const filters = [platform && platformLabel(platform), owner && ownerName(owner), tag].filter(Boolean).join(", ");
  return (
    <>
      <TimeNotice />
      {graph?.pruned_before && (
        <Notice>History before {moment(graph.pruned_before)} was pruned, so runs from then may be missing.</Notice>
      )}
      {filters && graph && (
        <Notice undo="Clear the filter" to={UNFILTERED}>
          {graph.nodes.filter((node) => node.matches).length} of {plural(graph.nodes.length, "asset")} here match{" "}
          {filters}
        </Notice>
      )}
      {graph?.truncated && (
        <Notice undo="Start again" to={{ upstream: undefined, downstream: undefined, show: undefined }}>
          The graph stops at {graph.nodes.length} assets. Impact lists all that is downstream.
        </Notice>
      )}
      {lineage && lineage.leftOut > 0 && (
        <Notice>Too many to draw: the graph leaves out {plural(lineage.leftOut, "asset")} that the panel lists.</Notice>
      )}
      {graph?.nodes.length === 1 && !lineage?.path && !graph.nodes[0]?.hidden_upstream && (
        <Notice>
          {at
            ? "Nothing fed this asset or read it at that time."
            : `Nothing is known to feed this asset or to read it.${remedy}`}
        </Notice>
      )}
    </>
  );
}
