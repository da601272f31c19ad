import { Crosshair } from "lucide-react";
import type { Neighbourhood } from "../api/types";
import { around, usePlace } from "../shell/place";
import { nameOf } from "../text/names";
import { useNames } from "../text/useNames";
import { AssetIcon } from "../ui/AssetIcon";
import { Link } from "../ui/links";
import { CopyButton } from "../ui/parts";
import { Loaded } from "../ui/states";
import { AboutTab } from "./AboutTab";
import { ColumnsTab } from "./ColumnsTab";
import { LinksTab } from "./LinksTab";
import { PanelBody, PanelHead, Tabs, useTab } from "./PanelHead";
import { PastNote } from "./PastNote";
import { RunsTab } from "./RunsTab";
import { useAsset } from "./useAsset";

const TABS = ["about", "columns", "runs", "links"];

export function AssetPanel({ asset, graph }: { asset: string; graph: Neighbourhood }) {
  const place = usePlace();
  const query = useAsset(asset);
  const fqn = query.data?.fqn ?? (place.node ? asset : graph.root);
  const node = graph.nodes.find((each) => each.fqn === fqn);
  const name = useNames([{ fqn, name: node?.name }]);
  const tab = useTab(TABS);
  return (
    <>
      <PanelHead title={name(fqn)} under={nameOf(fqn).whereabouts} icon={<AssetIcon fqn={fqn} kind={node?.kind} />}>
        <CopyButton text={fqn} label="Copy its full name" />
        {fqn !== graph.root && (
          <Link to={around(place, fqn)} className="button" title="Draw the graph around this asset">
            <Crosshair aria-hidden /> Focus
          </Link>
        )}
      </PanelHead>
      <Tabs tabs={TABS} />
      <PanelBody key={tab}>
        <PastNote shown={query.data} />
        <Loaded query={query} what="Reading its details">
          {(shown) => {
            if (tab === "columns") return <ColumnsTab shown={shown} />;
            if (tab === "runs") return <RunsTab shown={shown} />;
            if (tab === "links") return <LinksTab fqn={fqn} />;
            return <AboutTab shown={shown} node={node} />;
          }}
        </Loaded>
      </PanelBody>
    </>
  );
}
