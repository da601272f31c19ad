import { ReactFlowProvider } from "@xyflow/react";
import { useState } from "react";
import { Anchor } from "../graph/anchor";
import { Canvas } from "../graph/Canvas";
import { GraphList } from "../graph/GraphList";
import { laidOut } from "../graph/layout";
import { type Scene, sceneOf } from "../graph/scene";
import { type Lineage, useLineage } from "../graph/useLineage";
import { Panel } from "../panel/Panel";
import { type Place, usePlace } from "../shell/place";
import { useJobNames, useNames } from "../text/useNames";
import { Failure, Loading } from "../ui/states";
import { Notices } from "./Notices";
import { Toolbar } from "./Toolbar";

export type Drawing = { lineage: Lineage; scene: Scene };

function work({ view, to, since }: Place): string {
  if (view === "why") return "Looking for causes upstream";
  return to ? "Looking for a path" : since ? "Comparing the two times" : "Drawing the graph";
}

export function LineageView({ asset }: { asset: string }) {
  const place = usePlace();
  const { lineage, subject, failed } = useLineage(asset, place);
  const [anchor, setAnchor] = useState<string>();
  // The last drawing stays while the next is fetched, unless it is of another time or question.
  const [last, setLast] = useState<Drawing>();
  if (lineage && lineage !== last?.lineage) setLast({ lineage, scene: laidOut(sceneOf(lineage), lineage.opened) });
  const drawing = !failed && last?.lineage.subject === subject ? last : undefined;
  useNames(drawing?.lineage.graph.nodes);
  useJobNames([...new Set(drawing?.lineage.graph.edges.map((edge) => edge.job))]);

  function content() {
    if (failed?.error) return <Failure error={failed.error} retry={failed.refetch} />;
    if (!drawing) return <Loading what={work(place)} />;
    if (place.view === "list") return <GraphList scene={drawing.scene} />;
    return (
      <ReactFlowProvider>
        <Canvas scene={drawing.scene} subject={`${subject} ${drawing.lineage.isDirect}`} anchor={anchor} />
      </ReactFlowProvider>
    );
  }

  return (
    <Anchor value={setAnchor}>
      <div className="workspace">
        <div className="stage" aria-busy={!lineage && !failed}>
          <Toolbar drawing={drawing} isCurrent={Boolean(lineage)} />
          <Notices drawing={drawing} />
          {content()}
        </div>
        {place.panel !== "off" && !failed && <Panel asset={asset} lineage={drawing?.lineage} />}
      </div>
    </Anchor>
  );
}
