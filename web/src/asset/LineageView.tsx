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
  // The next drawing is laid out from the last, which stays meanwhile unless it is of another time or question.
  const asked = JSON.stringify([place.at, place.since, place.ever, place.view === "why" && [place.column]]);
  const [last, setLast] = useState<Drawing & { asked: string }>();
  if (lineage && (lineage !== last?.lineage || asked !== last.asked)) {
    const before = last?.lineage.subject === lineage.subject ? last.scene : undefined;
    setLast({ lineage, asked, scene: laidOut(sceneOf(lineage), before, anchor) });
  }
  const drawing = last?.asked === asked ? last : undefined;
  const work = place.view === "why" ? "Looking for causes upstream" : place.since && "Comparing the two times";

  function content() {
    if (failed?.error) return <Failure error={failed.error} retry={failed.refetch} />;
    if (!drawing) return <Loading what={work || "Drawing the graph"} />;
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
