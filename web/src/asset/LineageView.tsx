import { ReactFlowProvider } from "@xyflow/react";
import { useState } from "react";
import { Anchor } from "../graph/anchor";
import { Canvas } from "../graph/Canvas";
import { GraphList } from "../graph/GraphList";
import { laidOut } from "../graph/layout";
import { type Scene, sceneOf } from "../graph/scene";
import { type Lineage, useLineage } from "../graph/useLineage";
import { Panel } from "../panel/Panel";
import { usePlace } from "../shell/place";
import { Failure, Loading } from "../ui/states";
import { Notices } from "./Notices";
import { Toolbar } from "./Toolbar";

export type Drawing = { lineage: Lineage; scene: Scene };

export function LineageView({ asset }: { asset: string }) {
  const place = usePlace();
  const { lineage, failed } = useLineage(asset, place);
  const [anchor, setAnchor] = useState<string>();
  // The last drawing stays while the next is fetched, and the next is laid out from it.
  const [drawing, setDrawing] = useState<Drawing>();
  if (lineage && lineage !== drawing?.lineage) {
    const before = drawing?.lineage.subject === lineage.subject ? drawing.scene : undefined;
    setDrawing({ lineage, scene: laidOut(sceneOf(lineage), before, anchor) });
  }

  function content() {
    if (failed?.error) return <Failure error={failed.error} retry={failed.refetch} />;
    if (!drawing) return <Loading what={place.view === "why" ? "Looking for causes upstream" : "Drawing the graph"} />;
    if (place.view === "list") return <GraphList scene={drawing.scene} root={drawing.lineage.graph.root} />;
    return (
      <ReactFlowProvider>
        <Canvas scene={drawing.scene} subject={drawing.lineage.subject} />
      </ReactFlowProvider>
    );
  }

  return (
    <Anchor value={setAnchor}>
      <div className="workspace">
        <div className="stage" aria-busy={!lineage && !failed}>
          <Toolbar drawing={drawing} />
          <Notices lineage={drawing?.lineage} />
          {content()}
        </div>
        {place.panel !== "off" && <Panel asset={asset} lineage={drawing?.lineage} />}
      </div>
    </Anchor>
  );
}
