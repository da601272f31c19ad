import { useRead } from "../api/queries";
import type { Description, RunSummary } from "../api/types";
import { Tests } from "../panel/RunsTab";
import { bytes, count, duration, moment } from "../text/format";
import { JobLink, JobName, RunLink } from "../ui/links";
import { Facts, Few, Page, Section } from "../ui/parts";
import { Status } from "../ui/Status";
import { Loaded } from "../ui/states";
import { RawEvents } from "./RawEvents";
import { RunError } from "./RunError";
import { Work } from "./Work";

export function RunPage({ run, job }: { run: string; job?: string }) {
  return (
    <Page title={`Run ${run}`}>
      <Loaded query={useRead("show", { run, job })} what="Reading the run" isPage>
        {(shown) => shown.operational.runs[0] && <Run shown={shown} run={shown.operational.runs[0]} />}
      </Loaded>
    </Page>
  );
}

function Run({ shown, run }: { shown: Description; run: RunSummary }) {
  return (
    <>
      <p className="eyebrow">
        Run of <JobLink job={shown.fqn} />
      </p>
      <div className="title">
        <h1>{run.run_id}</h1>
        <Status state={run.state} />
      </div>
      <div className="card across">
        <Facts
          facts={{
            Started: run.started_at && moment(run.started_at),
            Ended: run.ended_at && moment(run.ended_at),
            Took: run.duration_seconds !== null && duration(run.duration_seconds),
            "Rows written": run.rows !== null && count(run.rows),
            Size: run.bytes !== null && bytes(run.bytes),
            Attempts: run.attempts > 1 && run.attempts,
            "Run by": run.actor,
            "Part of": run.parent_run_id && (
              <RunLink run={run.parent_run_id} job={run.parent_job}>
                <JobName job={run.parent_job ?? run.parent_run_id} />
              </RunLink>
            ),
            Code: shown.technical.code,
          }}
        />
      </div>
      <RunError title="Error" shown={shown} />
      <Children runs={shown.operational.children ?? []} hasMore={shown.operational.more_children ?? false} />
      <Tests tests={run.assertions} />
      <Work shown={shown} />
      <RawEvents job={shown.fqn} run={run.run_id} />
    </>
  );
}

function Children({ runs, hasMore }: { runs: RunSummary[]; hasMore: boolean }) {
  if (!runs.length) return null;
  return (
    <Section title={hasMore ? `The first ${runs.length} child runs` : "Child runs"}>
      <Few items={runs} first={8}>
        {(some) => (
          <ul className="card rows">
            {some.map(({ run_id, job, state, error }) => (
              <li key={`${job} ${run_id}`}>
                <span className="two-lines wrapping">
                  <RunLink run={run_id} job={job}>
                    <JobName job={job ?? run_id} />
                  </RunLink>
                  {error && <small className="clamped">{error}</small>}
                </span>
                <span className="end" />
                <Status state={state} />
              </li>
            ))}
          </ul>
        )}
      </Few>
    </Section>
  );
}
