import { CircleCheck } from "lucide-react";
import type { Answer } from "../api/client";
import { useRead } from "../api/queries";
import { change, usePlace } from "../shell/place";
import { count } from "../text/format";
import { Choice } from "../ui/Choice";
import { AssetLink, JobLink } from "../ui/links";
import { Page } from "../ui/parts";
import { Empty, Loaded, Message } from "../ui/states";
import { type Column, Table } from "../ui/Table";

type Gap = Answer<"gaps">["gaps"][number];

const KINDS: Record<Gap["kind"], string> = {
  stale_source: "Source not current",
  unparsed_sql: "SQL not understood",
  untracked_run: "Run that recorded nothing",
  no_column_lineage: "No column lineage",
  partial_column_lineage: "Partial column lineage",
  doubtful_columns: "Doubtful columns",
  hidden_edge: "Hidden link",
  unresolved_columns: "Columns of unknown origin",
  assumed_edges: "Assumed links",
  possible_duplicate: "Possible duplicate",
  no_owner: "No owner",
};

const COLUMNS: Column<Gap>[] = [
  {
    title: "Asset",
    cell: (gap) => (gap.fqn ? <AssetLink fqn={gap.fqn} /> : gap.job && <JobLink job={gap.job} />),
    value: (gap) => gap.fqn ?? "",
  },
  { title: "Gap", cell: (gap) => <span className="chip">{KINDS[gap.kind]}</span>, value: (gap) => KINDS[gap.kind] },
  {
    title: "What to do",
    cell: (gap) => (
      <span className="two-lines wrapping">
        <span>{gap.detail}</span>
        {gap.fqn && gap.job && <JobLink job={gap.job} />}
        <small>
          <Message text={gap.hint} />
        </small>
      </span>
    ),
  },
  { title: "Used by", cell: (gap) => count(gap.used_by), value: (gap) => gap.used_by, isNumber: true },
];

export function GapsPage() {
  const place = usePlace();
  const kind = (Object.keys(KINDS) as Gap["kind"][]).find((each) => each === place.kind);
  const query = useRead("gaps", { kind, limit: 500 }, { keep: true });
  return (
    <Page title="Gaps">
      <h1>Gaps</h1>
      <p className="lead">
        Where the lineage is incomplete or unsure, with the most used assets first and missing owners last.
      </p>
      <Loaded query={query} what="Looking for gaps">
        {({ gaps, counts, truncated }) =>
          gaps.length ? (
            <>
              <div className="filters">
                <Choice
                  label="Kind of gap"
                  value={kind}
                  options={Object.keys(counts).filter((each) => counts[each])}
                  spell={(each) => `${KINDS[each as Gap["kind"]] ?? each} (${count(counts[each] ?? 0)})`}
                  onChange={(kind) => change({ kind })}
                />
              </div>
              <Table
                label="Gaps"
                rows={gaps}
                columns={COLUMNS}
                keyOf={(gap) => `${gap.kind} ${gap.fqn} ${gap.job} ${gap.detail}`}
              />
              {truncated && (
                <p className="muted more">
                  These are the first {gaps.length}. <code>headwater gaps</code> lists them all.
                </p>
              )}
            </>
          ) : (
            <Empty icon={CircleCheck} title="No gap is known." />
          )
        }
      </Loaded>
    </Page>
  );
}
