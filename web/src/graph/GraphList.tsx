import type { GraphNode } from "../api/types";
import { change, select, toggled, usePlace } from "../shell/place";
import { count, plural } from "../text/format";
import { titleOf } from "../text/names";
import { AssetLabel } from "../ui/links";
import { Owners } from "../ui/parts";
import { STATES, Status } from "../ui/Status";
import { type Column, Table } from "../ui/Table";
import { type Scene, stateOf } from "./scene";

type Row = { node: GraphNode; steps: number | undefined; sources: string[] };

/** Upstream is negative. An asset that is neither upstream nor downstream has none. */
function stepsFrom(root: string, { lines }: Scene): Map<string, number> {
  const walk = (near: "source" | "target", far: "source" | "target", step: number) => {
    const steps = new Map([[root, 0]]);
    for (const [asset, distance] of steps) {
      for (const line of lines)
        if (line[near] === asset && !steps.has(line[far])) steps.set(line[far], distance + step);
    }
    return steps;
  };
  return new Map([...walk("source", "target", 1), ...walk("target", "source", -1)]);
}

function position(steps: number | undefined): string {
  if (steps === undefined) return "Beside it";
  return steps ? `${plural(Math.abs(steps), "step")} ${steps < 0 ? "upstream" : "downstream"}` : "This asset";
}

function Hidden({ node }: { node: GraphNode }) {
  const place = usePlace();
  return (["upstream", "downstream"] as const).map((direction) => {
    const hidden = node[`hidden_${direction}`];
    const open = () =>
      hidden > 8 || place[direction]?.includes(node.fqn)
        ? select({ node: node.fqn, fold: direction })
        : change({ [direction]: toggled(place[direction], node.fqn) });
    return (
      hidden > 0 && (
        <button key={direction} type="button" className="text-button block" onClick={open}>
          +{count(hidden)} {direction}
        </button>
      )
    );
  });
}

const COLUMNS: Column<Row>[] = [
  {
    title: "Asset",
    cell: ({ node }) => (
      <button type="button" className="asset-link" title={node.fqn} onClick={() => select({ node: node.fqn })}>
        <AssetLabel fqn={node.fqn} kind={node.kind} name={node.name} />
      </button>
    ),
    value: ({ node }) => titleOf(node.fqn),
  },
  { title: "Position", cell: ({ steps }) => position(steps), value: ({ steps }) => steps ?? Infinity },
  {
    title: "Health",
    cell: ({ node }) => <Status state={stateOf(node)} />,
    value: ({ node }) => STATES[node.health.state].label,
  },
  { title: "Owners", cell: ({ node }) => <Owners owners={node.owners} />, value: ({ node }) => node.owners.join() },
  {
    title: "Made from",
    cell: ({ node, sources }) =>
      sources.map((source) => (
        <button
          key={source}
          type="button"
          className="text-button block"
          onClick={() => select({ from: source, node: node.fqn })}
        >
          {titleOf(source)}
        </button>
      )),
  },
  { title: "Hidden", cell: ({ node }) => <Hidden node={node} /> },
];

export function GraphList({ scene, root }: { scene: Scene; root: string }) {
  const steps = stepsFrom(root, scene);
  const rows = scene.boxes.flatMap(({ node }) => {
    const into = scene.lines.filter((line) => line.target === node?.fqn && line.look !== "group");
    return node?.matches
      ? { node, steps: steps.get(node.fqn), sources: [...new Set(into.map((line) => line.source))] }
      : [];
  });
  rows.sort((a, b) => (a.steps ?? Infinity) - (b.steps ?? Infinity));
  return (
    <div className="scroller padded">
      <Table label="Assets in the graph" rows={rows} columns={COLUMNS} keyOf={({ node }) => node.fqn} first={150} />
    </div>
  );
}
