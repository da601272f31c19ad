import { CircleDashed } from "lucide-react";
import type { Description, RunSummary } from "../api/types";
import { RunCharts, timeOf } from "../jobs/RunCharts";
import { duration, moment, plural } from "../text/format";
import { AssetName, JobName, RunLink } from "../ui/links";
import { Few, Section } from "../ui/parts";
import { Status } from "../ui/Status";
import { Empty } from "../ui/states";

export function RunsTab({ shown: { operational } }: { shown: Description }) {
  const { runs, manual_changes, assertions } = operational;
  const hasSeveralJobs = new Set(runs.map((run) => run.job)).size > 1;
  return (
    <>
      <RunCharts runs={runs} />
      {manual_changes.length > 0 && (
        <Section title="Changed by hand">
          <ul className="entries">
            {manual_changes.map((each) => (
              <li key={each.recorded_at}>
                {each.text}
                <small>{[moment(each.at), each.column, each.by].filter(Boolean).join(" · ")}</small>
              </li>
            ))}
          </ul>
        </Section>
      )}
      <Tests tests={assertions} />
      {runs.length ? (
        <Section title={operational.more_runs ? "Latest runs" : "Runs"}>
          <Few items={runs} first={8}>
            {(some) => (
              <ul className="entries">
                {some.map((run) => (
                  <Run key={`${run.job} ${run.run_id}`} run={run} namesJob={hasSeveralJobs} />
                ))}
              </ul>
            )}
          </Few>
        </Section>
      ) : (
        <Empty icon={CircleDashed} title="No run has written it.">
          It is a source, or its job is known only from its code.
        </Empty>
      )}
    </>
  );
}

function Run({ run, namesJob }: { run: RunSummary; namesJob: boolean }) {
  const figures = [
    run.rows !== null && plural(run.rows, "row"),
    run.duration_seconds && duration(run.duration_seconds),
  ];
  return (
    <li>
      <div className="spread">
        <RunLink run={run.run_id} job={run.job}>
          {moment(timeOf(run)) || run.run_id}
        </RunLink>
        <span className="end" />
        <Status state={run.state} />
      </div>
      {namesJob && run.job && (
        <div className="muted">
          <JobName job={run.job} />
        </div>
      )}
      <small className="clamped">{run.error ?? [...figures, run.actor].filter(Boolean).join(" · ")}</small>
    </li>
  );
}

export function Tests({ tests }: { tests: RunSummary["assertions"] }) {
  if (!tests.length) return null;
  return (
    <Section title="Tests">
      <ul className="entries">
        {tests.map((test) => (
          <li key={`${test.fqn} ${test.name} ${test.column}`}>
            <div className="spread">
              {test.name}
              <span className="end" />
              <Status state={test.success ? "COMPLETE" : "FAIL"} label={test.success ? "Passed" : "Failed"} />
            </div>
            <small>
              <AssetName fqn={test.fqn} column={test.column} /> · {moment(test.at)}
            </small>
          </li>
        ))}
      </ul>
    </Section>
  );
}
