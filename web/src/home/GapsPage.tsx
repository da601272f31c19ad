import { CircleCheck, ListFilter } from "lucide-react";
import type { Answer } from "../api/client";
import { useRead } from "../api/queries";
import { AllCorrections } from "../mend/Corrections";
import { GapOffers, OnlyToday } from "../mend/offers";
import { useEditable } from "../mend/useMend";
import { change, usePlace } from "../shell/place";
import { count, plural } from "../text/format";
import { isOfBiTool } from "../text/names";
import { Choice } from "../ui/Choice";
import { AssetLink, JobLink, Link } from "../ui/links";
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

const OF_SQL: Gap["kind"][] = ["unparsed_sql", "unresolved_columns"];
const LISTED = 500;

const COLUMNS: Column<Gap>[] = [
  { title: "Asset", cell: ({ fqn }) => fqn && <AssetLink fqn={fqn} />, value: (gap) => gap.fqn ?? "" },
  { title: "Gap", cell: (gap) => <span className="chip">{KINDS[gap.kind]}</span>, value: (gap) => KINDS[gap.kind] },
  { title: "What to do", cell: (gap) => <Advice gap={gap} /> },
  { title: "Used by", cell: (gap) => count(gap.used_by), value: (gap) => gap.used_by, isNumber: true },
];

function Advice({ gap }: { gap: Gap }) {
  const { kind, fqn, detail, hint } = gap;
  // A BI tool's asset is made by its own definition, which is no job to its users, and has no SQL.
  const job = fqn && isOfBiTool(fqn) ? null : gap.job;
  // A twin's hint is the command that the Merge button runs.
  const isOffered = useEditable() && kind === "possible_duplicate";
  return (
    <span className="two-lines wrapping">
      <span>
        <Message text={detail} />
      </span>
      {job && (
        <span className="gap-job">
          Job <JobLink job={job} />
          {OF_SQL.includes(kind) && (
            <>
              {" · "}
              <Link to={{ job, tab: "sql" }}>See its SQL</Link>
            </>
          )}
        </span>
      )}
      {!isOffered && (
        <small>
          <Message text={hint} />
        </small>
      )}
      <GapOffers gap={gap} />
    </span>
  );
}

export function GapsPage() {
  const isOfCorrections = usePlace().tab === "corrections";
  return (
    <Page title={isOfCorrections ? "Corrections" : "Gaps"}>
      <h1>Gaps</h1>
      <p className="lead">
        {isOfCorrections
          ? "What people have merged, deleted, hidden or removed, newest first. Each can be undone."
          : "Where the lineage is incomplete or unsure, with the most used assets first and missing owners last."}
      </p>
      <nav className="tabs gap-tabs" aria-label="Gaps and corrections">
        <Link to={{ page: "gaps" }} aria-current={isOfCorrections ? undefined : "page"}>
          Open gaps
        </Link>
        <Link to={{ page: "gaps", tab: "corrections" }} aria-current={isOfCorrections ? "page" : undefined}>
          Corrections
        </Link>
      </nav>
      <OnlyToday />
      {isOfCorrections ? <AllCorrections /> : <OpenGaps />}
    </Page>
  );
}

function OpenGaps() {
  const asked = usePlace().kind;
  const kind = (Object.keys(KINDS) as Gap["kind"][]).find((each) => each === asked);
  // Every kind's count is shown, so one kind is asked for only if the first answer may lack some of it.
  const every = useRead("gaps", { limit: LISTED });
  const isCut = Boolean(kind && every.data?.truncated);
  const ofKind = useRead("gaps", isCut ? { kind, limit: LISTED } : null);
  const counts = every.data?.counts;
  const total = Object.values(counts ?? {}).reduce((sum, each) => sum + each, 0);
  const spell = (each: string) =>
    (KINDS[each as Gap["kind"]] ?? each) + (counts ? ` (${count(counts[each] ?? 0)})` : "");
  return (
    <>
      {(asked || total > 0) && (
        <div className="filters">
          <Choice
            label="Kind of gap"
            value={asked}
            options={Object.keys(counts ?? {}).filter((each) => counts?.[each])}
            spell={spell}
            onChange={(kind) => change({ kind })}
          />
        </div>
      )}
      <Loaded query={isCut ? ofKind : every} what="Looking for gaps">
        {({ gaps, truncated }) => {
          const rows = gaps.filter((gap) => !asked || gap.kind === asked);
          if (!total) return <Empty icon={CircleCheck} title="No gap is known." />;
          if (!rows.length) {
            return (
              <Empty icon={ListFilter} title={kind ? "No gap is of this kind." : "There is no such kind of gap."}>
                <Link to={{ page: "gaps" }}>Show the {plural(total, "gap")} of other kinds</Link>
              </Empty>
            );
          }
          return (
            <>
              <Table
                label="Gaps"
                rows={rows}
                columns={COLUMNS}
                keyOf={(gap) => `${gap.kind} ${gap.fqn} ${gap.job} ${gap.detail}`}
              />
              {truncated && (
                <p className="muted more">
                  These are the first {rows.length}. <code>headwater gaps</code> lists them all.
                </p>
              )}
            </>
          );
        }}
      </Loaded>
    </>
  );
}
