/** Asks for all that the graph shows at a place: the neighbourhood, and a column's path, a route, suspects or changes. */

import { useMemo } from "react";
import type { Answer } from "../api/client";
import { useRead } from "../api/queries";
import type { Diagnosis, Difference, Edge, Neighbourhood, Trace } from "../api/types";
import type { Place } from "../shell/place";
import type { Time } from "../text/period";

const MOST_MARKED = 30;
const WIDEST_LEVEL = 8;
const MOST_LISTED = 150;
const MOST_OF_A_ROUTE = 60;
export const SUSPECTS_MARKED = 8;

export type ColumnPath = { column: string; upstream: Edge[]; downstream: Edge[]; gaps: Edge[]; assets: string[] };
export type Connection = Answer<"path">;

/** Answers, with what was asked. Whatever describes them reads this, since the address may have moved on. */
export type Lineage = {
  graph: Neighbourhood;
  path?: ColumnPath;
  connection?: Connection;
  diagnosis?: Diagnosis;
  changes?: Difference[];
  /** The assets that the panel lists, whether or not they are drawn. */
  listed: string[];
  time: Time;
  filters: Pick<Place, "platform" | "owner" | "tag">;
  isDirect: boolean;
  /** The assets that the reader added, and those whose columns are open, in order. */
  added: string[];
  opened: string[];
  readAt: number;
  /** The camera starts afresh when this changes, and the last drawing doesn't stand in for the next. */
  subject: string;
};

function pathOf(up: Trace, down: Trace): ColumnPath {
  const [upstream, downstream] = [up.edges, down.edges];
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

/** A very long route is drawn without its middle. */
function routed({ to, routes }: Connection): string[] {
  const drawn = routes.flatMap(({ assets, others }) =>
    assets.length > MOST_OF_A_ROUTE
      ? [...assets.slice(0, MOST_OF_A_ROUTE / 2), ...assets.slice(-MOST_OF_A_ROUTE / 2)]
      : [...assets, ...others],
  );
  return [to, ...drawn];
}

function endsOf(changes: Difference[]): string[] {
  return [...new Set(changes.flatMap((each) => [each.fqn, each.source ?? each.fqn]))];
}

/** Of many changes, only those at the root add to the graph. The rest are marked where they are in sight. */
function changedAssets({ root, changes }: Answer<"diff">): string[] {
  const atRoot = changes.filter((each) => each.fqn === root || each.source === root);
  return endsOf(endsOf(changes).length > 2 * WIDEST_LEVEL ? atRoot : changes).slice(0, 2 * WIDEST_LEVEL);
}

function suspected({ suspects }: Diagnosis, most = Infinity): string[] {
  return suspects.slice(0, most).flatMap((suspect) => suspect.path);
}

/** The same object for as long as its contents are the same. */
function useSteady<Value>(value: Value): Value {
  const text = JSON.stringify(value);
  return useMemo(() => JSON.parse(text), [text]);
}

export function useLineage(asset: string, place: Place) {
  const { at, since, column, platform, owner, tag } = place;
  const ever = Boolean(place.ever);
  const isWhy = place.view === "why";
  const to = isWhy ? undefined : place.to;
  const isTraced = column && !isWhy && !since && !to;
  const isDirect = Boolean(isTraced && place.direct);
  const traced = isTraced ? { asset, column, at, ever, values_only: isDirect } : null;
  const up = useRead("upstream", traced);
  const down = useRead("downstream", traced);
  const route = useRead("path", to ? { asset, to, at, ever } : null);
  const why = useRead("why", isWhy ? { asset, column, at, since, evidence: true } : null);
  const diff = useRead("diff", since && !isWhy ? { asset, from: since, to: at } : null);
  const overlays = [up, down, route, why, diff].filter((query) => query.isEnabled);

  const path = useMemo(() => up.data && down.data && pathOf(up.data, down.data), [up.data, down.data]);
  const [connection, diagnosis, changes] = [route.data, why.data, diff.data?.changes];
  const followed = useMemo(() => path && up.data && drawable(up.data.root, path), [path, up.data]);
  const marked = followed ?? (connection && routed(connection)) ?? (diagnosis && suspected(diagnosis, SUSPECTS_MARKED));
  const changed = diff.data && !to ? changedAssets(diff.data) : [];

  // A difference often adds no asset to the graph, so the two are asked for at once.
  const query = useRead(
    "graph",
    overlays.every((each) => each.data || each === diff)
      ? {
          asset,
          depth: marked?.length ? 0 : undefined,
          include: [...new Set(marked ?? changed)].slice(0, MOST_LISTED),
          join: place.show?.slice(0, MOST_LISTED),
          since: changed.length ? since : undefined,
          upstream: place.upstream?.slice(0, MOST_LISTED),
          downstream: place.downstream?.slice(0, MOST_LISTED),
          columns: place.open?.slice(0, MOST_LISTED),
          ...{ platform, owner, tag, at, ever },
        }
      : null,
  );

  const subject = JSON.stringify([asset, traced?.column, to, isWhy && [column], at, since, ever]);
  const asked = useSteady({
    ...{ subject, isDirect, time: { at, since, ever }, filters: { platform, owner, tag } },
    ...{ added: place.show ?? [], opened: place.open ?? [] },
  });
  const [graph, readAt] = [overlays.every((each) => each.data) ? query.data : undefined, query.dataUpdatedAt];
  const lineage = useMemo<Lineage | undefined>(() => {
    const onRoutes = connection?.routes.flatMap((each) => each.assets);
    const listed = new Set(path?.assets ?? onRoutes ?? (diagnosis ? suspected(diagnosis) : endsOf(changes ?? [])));
    return graph && { graph, path, connection, diagnosis, changes, listed: [...listed], readAt, ...asked };
  }, [graph, path, connection, diagnosis, changes, readAt, asked]);
  return { lineage, subject, failed: [...overlays, query].find((each) => each.error && !each.data) };
}
