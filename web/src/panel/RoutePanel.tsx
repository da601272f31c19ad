import { Crosshair, Unlink, X } from "lucide-react";
import type { Edge } from "../api/types";
import { LookNote } from "../graph/Legend";
import { lookOf, surestFirst } from "../graph/lines";
import { NO_PATH } from "../graph/notes";
import type { Connection } from "../graph/useLineage";
import { around, change, select, usePlace } from "../shell/place";
import { plural, sentence } from "../text/format";
import { useJobNames, useNames } from "../text/useNames";
import { IconButton } from "../ui/IconButton";
import { AssetLabel, Link } from "../ui/links";
import { Few, Section } from "../ui/parts";
import { Empty } from "../ui/states";
import { PanelBody, PanelHead } from "./PanelHead";

/** The path between the asset in view and one that was found. */
export function RoutePanel({ connection: { root, to, routes } }: { connection: Connection }) {
  const place = usePlace();
  const name = useNames([root, to]);
  const [source, target] = routes[0]?.direction === "upstream" ? [to, root] : [root, to];
  return (
    <>
      <PanelHead
        title={`${name(source)} ${routes.length ? "→" : "and"} ${name(target)}`}
        under={routes.length ? "The shortest path between them" : "No path"}
      >
        <IconButton icon={X} label="Close the path" onClick={() => change(NO_PATH.to)} />
      </PanelHead>
      <PanelBody>
        {!routes.length && (
          <Empty icon={Unlink} title={root === to ? "They are the same asset." : "Neither is known to feed the other."}>
            {root !== to && "They may still share a source or a reader, or be joined by a link that nobody reported."}
          </Empty>
        )}
        {routes.map(({ direction, assets, edges, other_count }) => (
          <Section key={direction} title={`${sentence(direction)}, in ${plural(assets.length - 1, "step")}`}>
            <Few items={assets} first={60}>
              {(some) => (
                <ol className="route">
                  {some.map((fqn, index) => (
                    <li key={fqn}>
                      {index > 0 && <Hop edges={edges.filter((edge) => edge.target === fqn)} />}
                      <button type="button" className="asset-link" title={fqn} onClick={() => select({ node: fqn })}>
                        <AssetLabel fqn={fqn} />
                      </button>
                    </li>
                  ))}
                </ol>
              )}
            </Few>
            {other_count > 0 && (
              <p className="muted more">Other routes pass through {plural(other_count, "more asset")}.</p>
            )}
          </Section>
        ))}
        {root !== to && (
          <div className="section">
            <Link to={around(place, to)} className="button">
              <Crosshair aria-hidden /> Focus on the found asset
            </Link>
          </div>
        )}
      </PanelBody>
    </>
  );
}

function Hop({ edges }: { edges: Edge[] }) {
  const job = useJobNames(edges.map((edge) => edge.job));
  const [edge] = surestFirst(edges);
  if (!edge) return <p className="hop muted">One holds the other</p>;
  const jobs = new Set(edges.filter((each) => each.current === edge.current).map((each) => each.job));
  return (
    <div className="hop">
      <button type="button" className="text-button" onClick={() => select({ from: edge.source, node: edge.target })}>
        {[...jobs].map((each) => (each ? job(each) : "A link made by hand")).join(", ")}
      </button>
      <LookNote look={lookOf(edge)} />
    </div>
  );
}
