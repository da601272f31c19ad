/** Asks for all that the graph shows at a place: the neighbourhood, and a column's path, suspects or changes. */

import { useMemo } from "react";
import type { Answer } from "../api/client";
import { useRead } from "../api/queries";
import type { Diagnosis, Difference, Edge, Neighbourhood, Trace } from "../api/types";
import type { Place } from "../shell/place";

const MOST_MARKED = 30;
const WIDEST_LEVEL = 8;
const MOST_LISTED = 150;
export const SUSPECTS_MARKED = 8;

export type ColumnPath = { column: string; upstream: Edge[]; downstream: Edge[]; gaps: Edge[]; assets: string[] };

export type Lineage = {
  graph: Neighbourhood;
  path?: ColumnPath;
  diagnosis?: Diagnosis;
  changes?: Difference[];
  /** How many assets of the path or the changes were too many to draw. */
  leftOut: number;
  /** The camera starts afresh when this changes. */
  subject: string;
};

/** Those that carry the column's values, reached through others that do. */
function directOnly({ edges, root, column, direction }: Trace): Edge[] {
  const [near, far] = direction === "upstream" ? (["target", "source"] as const) : (["source", "target"] as const);
  const point = (asset: string, name: string | null) => `${asset} ${name?.toLowerCase().split(".")[0]}`;
  const direct = edges.filter((edge) => edge.type !== "INDIRECT");
  const leaving = Map.groupBy(direct, (edge) => point(edge[near], edge[`${near}_column`]));
  const reached = new Set([point(root, column)]);
  for (const each of reached) {
    for (const edge of leaving.get(each) ?? []) reached.add(point(edge[far], edge[`${far}_column`]));
  }
  return direct.filter((edge) => reached.has(point(edge[near], edge[`${near}_column`])));
}

function pathOf(up: Trace, down: Trace, isDirect: boolean): ColumnPath {
  const edgesOf = (trace: Trace) => (isDirect ? directOnly(trace) : trace.edges);
  const [upstream, downstream] = [edgesOf(up), edgesOf(down)];
  const touched = new Set([up.root, ...[...upstream, ...downstream].flatMap((edge) => [edge.source, edge.target])]);
  const followed = new Set([...upstream, ...downstream].map((edge) => `${edge.source} ${edge.target}`));
  const gaps = [
    ...up.gaps.filter((gap) => touched.has(gap.target)),
    ...down.gaps.filter((gap) => touched.has(gap.source)),
  ].filter((gap) => !followed.has(`${gap.source} ${gap.target}`));
  const assets = [...new Set([...touched, ...gaps.flatMap((gap) => [gap.source, gap.target])])];
  return { column: up.column ?? "", upstream, downstream, gaps, assets };
}

/** A few of each level, each joined to one that is drawn, so a wide path still reads as a path. */
function drawable(root: string, { upstream, downstream, gaps }: ColumnPath): string[] {
  const side = (edges: Edge[], near: "source" | "target", far: "source" | "target") => {
    const drawn = new Set([root]);
    for (let level = [root]; level.length && drawn.size < MOST_MARKED; ) {
      const next = edges.filter((edge) => level.includes(edge[near]) && !drawn.has(edge[far])).map((edge) => edge[far]);
      level = [...new Set(next)].slice(0, WIDEST_LEVEL);
      for (const asset of level) drawn.add(asset);
    }
    return drawn;
  };
  return [...side([...upstream, ...gaps], "target", "source"), ...side([...downstream, ...gaps], "source", "target")];
}

function endsOf(changes: Difference[]): string[] {
  return [...new Set(changes.flatMap((each) => [each.fqn, each.source ?? each.fqn]))];
}

/** Of many changes, only those at the root add to the graph. The rest are marked where they are in sight. */
function changedAssets({ root, changes }: Answer<"diff">): string[] {
  const atRoot = changes.filter((each) => each.fqn === root || each.source === root);
  return endsOf(endsOf(changes).length > 2 * WIDEST_LEVEL ? atRoot : changes).slice(0, 2 * WIDEST_LEVEL);
}

export function useLineage(asset: string, place: Place) {
  const { at, since, column, platform, owner, tag } = place;
  const ever = Boolean(place.ever);
  const isWhy = place.view === "why";
  const traced = column && !isWhy && !since ? { asset, column, at, ever } : null;
  const up = useRead("upstream", traced);
  const down = useRead("downstream", traced);
  const why = useRead("why", isWhy ? { asset, column, at, since } : null);
  const diff = useRead("diff", since && !isWhy ? { asset, from: since, to: at } : null);
  const overlays = [up, down, why, diff].filter((query) => query.isEnabled);

  const isDirect = Boolean(place.direct);
  const path = useMemo(
    () => up.data && down.data && pathOf(up.data, down.data, isDirect),
    [up.data, down.data, isDirect],
  );
  const [diagnosis, changes] = [why.data, diff.data?.changes];
  const suspected = diagnosis?.suspects.slice(0, SUSPECTS_MARKED).flatMap((suspect) => suspect.path);
  const followed = useMemo(() => path && up.data && drawable(up.data.root, path), [path, up.data]);
  const marked = new Set(followed ?? suspected ?? (diff.data && changedAssets(diff.data)));

  const query = useRead(
    "graph",
    overlays.every((each) => each.data)
      ? {
          asset,
          depth: path || suspected?.length ? 0 : undefined,
          include: [...marked, ...(place.show ?? [])].slice(0, MOST_LISTED),
          upstream: place.upstream?.slice(0, MOST_LISTED),
          downstream: place.downstream?.slice(0, MOST_LISTED),
          columns: place.open?.slice(0, MOST_LISTED),
          ...{ platform, owner, tag, at, ever },
        }
      : null,
  );

  const graph = query.data;
  const drawn = new Set(graph?.nodes.map((node) => node.fqn));
  const leftOut = (path?.assets ?? endsOf(changes ?? [])).filter((fqn) => !drawn.has(fqn)).length;
  const subject = JSON.stringify([traced?.column, isWhy && [at, column], since, isDirect]);
  const lineage = useMemo<Lineage | undefined>(
    () => graph && { graph, path, diagnosis, changes, leftOut, subject },
    [graph, path, diagnosis, changes, leftOut, subject],
  );
  return { lineage, failed: [...overlays, query].find((each) => each.error && !each.data) };
}
