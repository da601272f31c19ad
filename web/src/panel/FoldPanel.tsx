import { use, useState } from "react";
import { useRead } from "../api/queries";
import type { Direction } from "../api/types";
import { Anchor } from "../graph/anchor";
import { LookNote } from "../graph/Legend";
import { type Look, lookOf, surestFirst } from "../graph/lines";
import type { Lineage } from "../graph/useLineage";
import { change, usePlace, useTime } from "../shell/place";
import { count } from "../text/format";
import { isOfBiTool, nameOf } from "../text/names";
import { useNames } from "../text/useNames";
import { AssetName, Link } from "../ui/links";
import { Few, Section } from "../ui/parts";
import { Loaded } from "../ui/states";
import { PanelBody, PanelHead } from "./PanelHead";

const AT_ONCE = 10;

export function FoldPanel({ fqn, direction, lineage }: { fqn: string; direction: Direction; lineage: Lineage }) {
  const { show = [] } = usePlace();
  const { at, ever } = useTime();
  const hold = use(Anchor);
  const [text, setText] = useState("");
  const query = useRead(direction, { asset: fqn, depth: 1, at, ever });
  const shown = new Set(lineage.graph.nodes.map((node) => node.fqn));
  const hidden = query.data?.nodes.map((node) => node.fqn).filter((each) => !shown.has(each)) ?? [];
  const name = useNames([fqn, ...hidden.filter(isOfBiTool)]);
  const fitting = hidden.filter((each) => `${each} ${name(each)}`.toLowerCase().includes(text.toLowerCase())).sort();
  const groups = [...Map.groupBy(fitting, (each) => nameOf(each).whereabouts)];
  const far = (source: string | null, target: string) => (direction === "upstream" ? source : target);
  const edges = Map.groupBy(query.data?.edges ?? [], (edge) => far(edge.source, edge.target));
  const added = new Set(
    lineage.changes
      ?.filter((each) => each.kind === "edge" && each.change === "added" && !each.link_stands)
      .flatMap((each) =>
        each[direction === "upstream" ? "fqn" : "source"] === fqn ? [far(each.source, each.fqn)] : [],
      ),
  );

  function looksOf(asset: string): Look[] {
    const own = surestFirst(edges.get(asset) ?? [])
      .slice(0, 1)
      .map(lookOf);
    return added.has(asset) ? ["added", ...own] : own;
  }

  function add(assets: string[]) {
    hold(fqn);
    change({ show: [...new Set([...show, ...assets])] });
  }

  return (
    <>
      <PanelHead
        title={`${query.data ? count(hidden.length) : ""} more ${direction}`}
        under={`One step from ${name(fqn)}`}
      />
      <PanelBody>
        <input
          type="search"
          aria-label="Find among them"
          placeholder="Find among them"
          value={text}
          onChange={(event) => setText(event.target.value)}
        />
        <Loaded query={query} what="Listing them">
          {() => (
            <Few items={groups} first={30}>
              {(some) =>
                some.map(([group, members]) => (
                  <Group
                    key={group}
                    title={group}
                    members={members}
                    first={groups.length > 2 ? 4 : 20}
                    add={add}
                    looksOf={looksOf}
                  />
                ))
              }
            </Few>
          )}
        </Loaded>
        {query.data && !fitting.length && (
          <p className="muted more">{text ? "None fits." : "All of them are in the graph."}</p>
        )}
      </PanelBody>
    </>
  );
}

type GroupProps = {
  title: string;
  members: string[];
  first: number;
  add: (assets: string[]) => void;
  looksOf: (asset: string) => Look[];
};

function Group({ title, members, first, add, looksOf }: GroupProps) {
  const action = members.length > 1 && (
    <button type="button" className="text-button" onClick={() => add(members.slice(0, AT_ONCE))}>
      {members.length > AT_ONCE ? `Add ${AT_ONCE} of ${count(members.length)}` : `Add all ${members.length}`}
    </button>
  );
  return (
    <Section title={title} action={action}>
      <Few items={members} first={first}>
        {(some) => (
          <ul className="entries">
            {some.map((fqn) => (
              <li key={fqn}>
                <div className="spread">
                  <Link to={{ asset: fqn }} title={fqn} className="quiet">
                    <AssetName fqn={fqn} />
                  </Link>
                  <button
                    type="button"
                    className="text-button end"
                    aria-label={`Add ${fqn} to the graph`}
                    onClick={() => add([fqn])}
                  >
                    Add
                  </button>
                </div>
                {looksOf(fqn).map((look) => (
                  <LookNote key={look} look={look} />
                ))}
              </li>
            ))}
          </ul>
        )}
      </Few>
    </Section>
  );
}
