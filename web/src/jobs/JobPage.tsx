import { useRead } from "../api/queries";
import type { Description, RunSummary } from "../api/types";
import { count, duration, every, moment } from "../text/format";
import { Breakable } from "../ui/Breakable";
import { RunLink } from "../ui/links";
import { Ago, Facts, Owners, Page, Section, Tags } from "../ui/parts";
import { Status } from "../ui/Status";
import { Loaded } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { RawEvents } from "./RawEvents";
import { RunCharts, timeOf } from "./RunCharts";
import { RunError } from "./RunError";
import { Work } from "./Work";

const COLUMNS: Column<RunSummary>[] = [
  {
    title: "Started",
    cell: (run) => (
      <RunLink run={run.run_id} job={run.job}>
        {moment(timeOf(run)) || run.run_id}
      </RunLink>
    ),
    value: timeOf,
  },
  { title: "State", cell: (run) => <Status state={run.state} />, value: (run) => run.state },
  { title: "Error", cell: (run) => run.error && <span className="clamped">{run.error}</span> },
  {
    title: "Took",
    cell: (run) => run.duration_seconds !== null && duration(run.duration_seconds),
    value: (run) => run.duration_seconds ?? -1,
    isNumber: true,
  },
  {
    title: "Rows",
    cell: (run) => run.rows !== null && count(run.rows),
    value: (run) => run.rows ?? -1,
    isNumber: true,
  },
];

export function JobPage({ job }: { job: string }) {
  return (
    <Page title={job}>
      <Loaded query={useRead("show", { job, runs: 60 })} what="Reading the job" isPage>
        {(shown) => <Job shown={shown} />}
      </Loaded>
    </Page>
  );
}

function Job({ shown }: { shown: Description }) {
  const { business, operational, technical } = shown;
  const { runs, freshness } = operational;
  const isEmpty: Record<string, boolean> = {
    Error: runs.every((run) => !run.error),
    Rows: runs.every((run) => run.rows === null),
  };
  return (
    <>
      <p className="eyebrow">Job in {shown.fqn.slice(0, -shown.name.length - 1) || "no namespace"}</p>
      <div className="title">
        <h1>
          <Breakable text={shown.name} />
        </h1>
        {runs[0] && <Status state={runs[0].state} />}
        {freshness?.late && <Status state="late" />}
      </div>
      {business.description && <p className="lead">{business.description}</p>}
      <div className="card across">
        <Facts
          facts={{
            Owners: <Owners owners={business.owners} />,
            "Last succeeded": freshness?.last_written_at ? (
              <Ago at={freshness.last_written_at} />
            ) : runs.length ? (
              `None of ${operational.more_runs ? "its latest runs" : "the runs on record"}`
            ) : (
              "No run is on record"
            ),
            "Usually runs": freshness?.usual_interval_seconds && every(freshness.usual_interval_seconds),
            Code: technical.code,
            Tags: business.tags.length && <Tags tags={business.tags} />,
          }}
        />
      </div>
      <RunError title="The last run's error" shown={shown} />
      <Work shown={shown} />
      {runs.length > 0 && (
        <Section title={operational.more_runs ? "Latest runs" : "Runs"}>
          <div className="halves charts">
            <RunCharts runs={runs} />
          </div>
          <Table
            label="Runs"
            rows={runs}
            columns={COLUMNS.filter(({ title }) => !isEmpty[title])}
            keyOf={(run) => run.run_id}
            first={8}
          />
        </Section>
      )}
      <RawEvents job={shown.fqn} />
    </>
  );
}
