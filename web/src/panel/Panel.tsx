import type { Lineage } from "../graph/useLineage";
import { usePlace } from "../shell/place";
import { AssetPanel } from "./AssetPanel";
import { ChangesPanel } from "./ChangesPanel";
import { EdgePanel } from "./EdgePanel";
import { FoldPanel } from "./FoldPanel";
import { PathPanel } from "./PathPanel";
import { RoutePanel } from "./RoutePanel";
import { WhyPanel } from "./why/WhyPanel";

/** What is selected, or else the answer to the view's question. */
export function Panel({ asset, lineage }: { asset: string; lineage?: Lineage }) {
  const { node, from, fold, view, column, since } = usePlace();

  function content() {
    if (!lineage) return null;
    if (node && from) return <EdgePanel key={`${from} ${node}`} source={from} target={node} lineage={lineage} />;
    if (node && (fold === "upstream" || fold === "downstream")) {
      return <FoldPanel key={`${fold} ${node}`} fqn={node} direction={fold} lineage={lineage} />;
    }
    if (node) return <AssetPanel key={node} asset={node} graph={lineage.graph} />;
    if (lineage.connection) return <RoutePanel connection={lineage.connection} />;
    if (view === "why") return lineage.diagnosis && <WhyPanel diagnosis={lineage.diagnosis} />;
    if (since) return lineage.changes && <ChangesPanel changes={lineage.changes} />;
    if (column) return lineage.path && <PathPanel root={lineage.graph.root} path={lineage.path} />;
    return <AssetPanel key={asset} asset={asset} graph={lineage.graph} />;
  }

  return (
    <aside className="panel" aria-label="Details">
      {content()}
    </aside>
  );
}
