import type { GraphNode } from "../api/types";
import { change, select, toggled, usePlace } from "../shell/place";
import { count, plural } from "../text/format";
import { Breakable } from "../ui/Breakable";
import { AssetLabel } from "../ui/links";
import { Owners, Tags } from "../ui/parts";
import { Status } from "../ui/Status";
import { type Column, Table } from "../ui/Table";
import { Flags } from "./Flags";
import { LookNote } from "./Legend";
import { type Line, looksOf, ON_ROUTE, UNLIT } from "./lines";
import { type Box, type Scene, stateOf } from "./scene";
import { TakeOff } from "./TakeOff";

type Row = { box: Box; node: GraphNode; scene: Scene };

function position({ distance, isCutOff, isFound }: Box): string {
  if (distance === undefined) return isFound ? "No path" : "Beside it";
  if (!distance) return "This asset";
  return `${isCutOff ? "Was " : ""}${plural(Math.abs(distance), "step")} ${distance < 0 ? "upstream" : "downstream"}`;
}

function Health({ box, node }: Row) {
  return (
    <span className="chips">
      <Flags flags={box.flags} />
      {(box.isHealthy || (stateOf(node) === "unknown" && !box.isCutOff)) && <Status state={stateOf(node)} />}
      {!node.matches && <span className="status">Outside the filter</span>}
    </span>
  );
}

function Source({ line, scene }: { line: Line; scene: Scene }) {
  const { source, target, sourceColumn, targetColumn, look } = line;
  const [from, to] = [source, target].map((id) => scene.boxes.find((box) => box.id === id));
  const more = (box?: Box) => plural(box?.unlit ?? 0, "more column");
  const start =
    sourceColumn === UNLIT ? `${more(from)} of ${from?.name}` : [from?.name, sourceColumn ?? []].flat().join(".");
  const text = targetColumn ? `${start} → ${targetColumn === UNLIT ? more(to) : targetColumn}` : start;
  return (
    <li>
      {look === "group" ? (
        text
      ) : (
        <button type="button" className="text-button" onClick={() => select({ from: source, node: target })}>
          <Breakable text={text} />
        </button>
      )}
      {line.steps > 1 ? (
        <small className="look">Through {plural(line.steps - 1, "asset")} left out</small>
      ) : (
        looksOf(line).map((each) => <LookNote key={each} look={each} />)
      )}
      {line.isOnRoute && <small className="look accent">{ON_ROUTE}</small>}
    </li>
  );
}

function Sources({ box, scene }: Row) {
  const assets = new Set(scene.boxes.flatMap((each) => each.node?.fqn ?? []));
  const into = scene.lines.filter((line) => line.target === box.id && assets.has(line.source));
  if (!into.length) return null;
  return (
    <ul className="sources">
      {into.map((line) => (
        <Source key={JSON.stringify([line.source, line.sourceColumn, line.targetColumn])} line={line} scene={scene} />
      ))}
    </ul>
  );
}

function Hidden({ box, node }: Row) {
  const place = usePlace();
  return (["upstream", "downstream"] as const).map((direction) => {
    const hidden = node[`hidden_${direction}`];
    const open = () =>
      hidden > 8 || box.foldedSides.includes(direction) || place[direction]?.includes(node.fqn)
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
    cell: ({ box, node, scene }) => (
      <div className="listed">
        <button type="button" className="asset-link" title={node.fqn} onClick={() => select({ node: node.fqn })}>
          <AssetLabel fqn={node.fqn} kind={node.kind} name={node.name} />
        </button>
        <TakeOff box={box} scene={scene} />
      </div>
    ),
    value: ({ box }) => box.name,
  },
  { title: "Position", cell: ({ box }) => position(box), value: ({ box }) => box.distance ?? Infinity },
  {
    title: "Health",
    cell: (row) => <Health {...row} />,
    value: ({ box, node }) => box.flags[0]?.label ?? stateOf(node),
  },
  {
    title: "Owners",
    cell: ({ node }) => (
      <>
        <Owners owners={node.owners} /> <Tags tags={node.tags} />
      </>
    ),
    value: ({ node }) => node.owners.join(),
  },
  { title: "Made from", cell: (row) => <Sources {...row} /> },
  { title: "Hidden", cell: (row) => <Hidden {...row} /> },
];

export function GraphList({ scene }: { scene: Scene }) {
  const rows = scene.boxes.flatMap((box) => (box.node ? { box, node: box.node, scene } : []));
  const order = ({ box }: Row) => box.distance ?? Infinity;
  rows.sort((a, b) => Number(b.node.matches) - Number(a.node.matches) || order(a) - order(b));
  return (
    <div className="scroller padded">
      <Table label="Assets in the graph" rows={rows} columns={COLUMNS} keyOf={({ node }) => node.fqn} first={150} />
    </div>
  );
}
