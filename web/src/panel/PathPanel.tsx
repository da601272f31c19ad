import { X } from "lucide-react";
import type { Edge } from "../api/types";
import { same } from "../graph/columns";
import { LOOKS } from "../graph/lines";
import type { ColumnPath } from "../graph/useLineage";
import { change, select, usePlace } from "../shell/place";
import type { Names } from "../text/shortest";
import { useNames } from "../text/useNames";
import { Breakable } from "../ui/Breakable";
import { IconButton } from "../ui/IconButton";
import { Few, Section } from "../ui/parts";
import { ColumnTabs } from "./column/ColumnTabs";
import { ColumnEditors } from "./editors";
import { PanelHead } from "./PanelHead";
import { columnsOf, useAsset } from "./useAsset";

const WAYS: Record<string, string> = {
  IDENTITY: "copied",
  TRANSFORMATION: "computed",
  AGGREGATION: "aggregated",
  JOIN: "joined on",
  FILTER: "filtered by",
  GROUP_BY: "grouped by",
  SORT: "sorted by",
  WINDOW: "windowed by",
  CONDITIONAL: "chosen by",
};

function wayOf(edge: Edge): string {
  if (edge.subtype === "IDENTITY" && !same(edge.source_column, edge.target_column)) return "renamed";
  return edge.masking ? "masked" : (WAYS[edge.subtype ?? ""] ?? (edge.type === "INDIRECT" ? "shaped by" : "made from"));
}

/** The expression names a field, as in `addr.city`, where the edge is from the whole of `addr`. */
function readsAField({ source_column, expression }: Edge): boolean {
  const paths = expression?.replaceAll(/[`"]/g, "").match(/[\p{L}\d_]+(\.[\p{L}\d_]+)+/gu) ?? [];
  return paths.some((path) => {
    const parts = path.split(".");
    return parts.some((part) => same(part, source_column)) && !same(parts.at(-1), source_column);
  });
}

/** The structs that the path goes into by any field, and leaves by only some. */
function wholeStructs(edges: Edge[]): Edge[] {
  const isMade = (read: Edge) =>
    edges.some((edge) => edge.target === read.source && same(edge.target_column, read.source_column));
  return edges.filter((edge) => readsAField(edge) && isMade(edge));
}

export function PathPanel({ root, path }: { root: string; path: ColumnPath }) {
  const { direct, asset } = usePlace();
  const shown = useAsset(asset ?? root).data;
  const column = shown && columnsOf(shown).find(({ name }) => same(name, path.column));
  const name = useNames(path.assets);
  const lost = new Map(path.gaps.map((gap) => [JSON.stringify([gap.source, gap.target]), gap]));
  const structs = new Set(
    [path.upstream, path.downstream].flatMap(wholeStructs).map((edge) => name(edge.source, edge.source_column)),
  );
  return (
    <>
      <PanelHead
        title={path.column}
        under={[`Column of ${name(root)}`, column?.type?.toLowerCase()].filter(Boolean).join(" · ")}
      >
        <IconButton
          icon={X}
          label="Stop following this column"
          onClick={() => change({ column: undefined, direct: undefined })}
        />
      </PanelHead>
      <ColumnTabs asset={root} column={path.column}>
        {column && <ColumnEditors asset={root} column={path.column} />}
        <label className="check">
          <input type="checkbox" checked={!direct} onChange={() => change({ direct: direct ? undefined : "1" })} />
          Include columns that filter, join or group
        </label>
        {structs.size > 0 && (
          <p className="note warn">
            Only some fields of <Breakable text={[...structs].join(", ")} /> are read, but a struct in SQL is followed
            as a whole. Columns of its other fields may be listed too.
          </p>
        )}
        <Section title="Comes from">
          <Steps edges={path.upstream} />
        </Section>
        <Section title="Goes to">
          <Steps edges={path.downstream} />
        </Section>
        {path.gaps.length > 0 && (
          <Section title="Where the trail is lost">
            <p className="muted">These links have no column lineage, so the column may or may not pass along them.</p>
            <ul className="entries">
              {[...lost].map(([key, { source, target }]) => (
                <li key={key}>
                  <button
                    type="button"
                    className="text-button quiet"
                    onClick={() => select({ from: source, node: target })}
                  >
                    {name(source)} → {name(target)}
                  </button>
                </li>
              ))}
            </ul>
          </Section>
        )}
      </ColumnTabs>
    </>
  );
}

/** One step for each column that is made, in the order of the walk. */
export function Steps({ edges }: { edges: Edge[] }) {
  const name = useNames([...new Set(edges.flatMap((edge) => [edge.source, edge.target]))]);
  const steps = [...Map.groupBy(edges, (edge) => JSON.stringify([edge.target, edge.target_column]))];
  if (!steps.length) return <p className="muted">No column that the hub knows of.</p>;
  return (
    <Few items={steps} first={20}>
      {(some) => (
        <ol className="steps">
          {some.map(([key, own]) => own[0] && <Step key={key} made={own[0]} edges={own} name={name} />)}
        </ol>
      )}
    </Few>
  );
}

function Step({ made, edges, name }: { made: Edge; edges: Edge[]; name: Names }) {
  const isOfRows = !made.target_column || made.target_column === "*";
  const ways = [...Map.groupBy(edges, wayOf)];
  return (
    <li className={edges.every((edge) => edge.type === "INDIRECT") ? "indirect" : undefined}>
      <strong>
        <Breakable text={isOfRows ? `Rows of ${name(made.target)}` : name(made.target, made.target_column)} />
      </strong>
      {ways.map(([way, own]) => (
        <div key={way} className="way">
          <span className={own[0]?.type === "INDIRECT" ? "chip indirect" : "chip direct"}>{way}</span>
          <div>
            {[...Map.groupBy(own, (edge) => name(edge.source, edge.source_column))].map(([title, alike]) => (
              <button
                key={title}
                type="button"
                className="text-button quiet block"
                onClick={() => select({ from: alike[0]?.source, node: made.target })}
              >
                <Breakable text={title} />
                {!alike.some((edge) => edge.current) && <small> · {LOOKS.past}</small>}
              </button>
            ))}
            {[...new Set(own.flatMap((edge) => (edge.subtype !== "IDENTITY" && edge.expression) || []))].map(
              (expression) => (
                <code key={expression} className="expression">
                  {expression}
                </code>
              ),
            )}
          </div>
        </div>
      ))}
    </li>
  );
}
