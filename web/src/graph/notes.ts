/** What a reader must know of a drawing beyond its boxes and lines. The page and the saved picture both say it. */

import { type Place, UNFILTERED, UNSELECTED } from "../shell/place";
import { moment, plural } from "../text/format";
import { ownerName, platformLabel } from "../text/names";
import { MOST_LIT } from "./columns";
import type { Scene } from "./scene";
import type { Connection, Lineage } from "./useLineage";

export type Note = { text: string; action?: { label: string; to: Place } };

export const NO_PATH = { label: "Clear the path", to: { ...UNSELECTED, to: undefined } };

function ofConnection({ root, to, routes }: Connection, { boxes }: Scene): string {
  const [here, there] = [root, to].map((fqn) => boxes.find((box) => box.id === fqn)?.name ?? fqn);
  if (root === to) return `${here} is the asset in view.`;
  if (!routes.length) return `No path is known between ${here} and ${there}, in either direction.`;
  const sides = routes.map(({ assets, direction }) => `${plural(assets.length - 1, "step")} ${direction}`);
  const undrawn = routes.reduce((sum, route) => sum + route.other_count - route.others.length, 0);
  const rest = undrawn ? ` Other routes, through ${plural(undrawn, "more asset")}, are not drawn.` : "";
  return `${there} is ${sides.join(" and ")} of ${here}.${rest}`;
}

export function notesOf(lineage: Lineage, scene: Scene): Note[] {
  const { graph, path, connection, listed, filters, time } = lineage;
  const { platform, owner, tag } = filters;
  const filter = [platform && platformLabel(platform), owner && ownerName(owner), tag].filter(Boolean).join(", ");
  const matching = graph.nodes.filter((node) => node.matches).length;
  const drawn = new Set(graph.nodes.map((node) => node.fqn));
  const leftOut = listed.filter((fqn) => !drawn.has(fqn)).length;
  const unlit = scene.boxes.reduce((sum, box) => sum + box.unlit, 0);
  const [first] = graph.nodes;
  const isAlone = drawn.size === 1 && !path && !connection && !first?.hidden_upstream && !first?.hidden_downstream;
  const notes: (Note | false | "" | null | undefined)[] = [
    connection && { text: ofConnection(connection, scene), action: NO_PATH },
    connection && time.since && { text: "A path is of one moment, so this is of the end of the period." },
    graph.pruned_before && {
      text: `History before ${moment(graph.pruned_before)} was pruned, so runs from then may be missing.`,
    },
    filter && {
      text: `${matching} of ${plural(drawn.size, "asset")} here match ${filter}`,
      action: { label: "Clear the filter", to: UNFILTERED },
    },
    lineage.isDirect && {
      text: "Columns that only filter, join or group are left out.",
      action: { label: "Include them", to: { direct: undefined } },
    },
    graph.truncated && {
      text: `The graph stops at ${drawn.size} assets. Impact lists all that is downstream.`,
      action: { label: "Start again", to: { upstream: undefined, downstream: undefined, show: undefined } },
    },
    leftOut > 0 && { text: `Too many to draw: the graph leaves out ${plural(leftOut, "asset")} that the panel lists.` },
    unlit > 0 && {
      text: `An asset shows ${MOST_LIT} columns, so the graph leaves out ${plural(unlit, "column")} that the panel lists.`,
    },
    isAlone && {
      text: time.at
        ? "Nothing fed this asset or read it at that time."
        : "Nothing is known to feed this asset or to read it.",
      action: time.at ? undefined : { label: "See its links", to: { ...UNSELECTED, node: graph.root, tab: "links" } },
    },
  ];
  return notes.flatMap((note) => note || []);
}
