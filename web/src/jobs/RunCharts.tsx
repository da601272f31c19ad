import { useState } from "react";
import type { RunSummary } from "../api/types";
import { count, day, duration, moment } from "../text/format";
import { Link } from "../ui/links";

export function timeOf(run: RunSummary): string {
  return run.started_at ?? run.ended_at ?? "";
}

export function RunCharts({ runs }: { runs: RunSummary[] }) {
  const dated = runs.filter(timeOf).toReversed();
  return (
    <>
      <Bars title="Rows written" runs={dated} measure={(run) => run.rows} spell={count} />
      <Bars title="Duration" runs={dated} measure={(run) => run.duration_seconds} spell={duration} />
    </>
  );
}

type Props = {
  title: string;
  runs: RunSummary[];
  measure: (run: RunSummary) => number | null;
  spell: (value: number) => string;
};

/** A bar a run, from zero. The list of runs beside it serves the keyboard and screen readers. */
function Bars({ title, runs, measure, spell }: Props) {
  const [pointed, setPointed] = useState<RunSummary>();
  const values = runs.flatMap((run) => measure(run) ?? []);
  const [first, last] = [runs[0], runs.at(-1)];
  if (!values.length || !first || !last) return null;
  const top = Math.max(...values);
  const told = pointed ?? runs.findLast((run) => measure(run) !== null) ?? last;
  const value = measure(told);
  return (
    <figure className="chart">
      <figcaption>
        {title}
        <small className="end">{moment(timeOf(told))}</small>
        <strong>{value === null ? "not reported" : spell(value)}</strong>
      </figcaption>
      <div className="bars" aria-hidden onMouseLeave={() => setPointed(undefined)}>
        {runs.map((run) => (
          <Link
            key={`${run.job} ${run.run_id}`}
            to={{ run: run.run_id, job: run.job ?? undefined }}
            tabIndex={-1}
            className={run.state === "FAIL" || run.state === "ABORT" ? "bad" : run === told ? "told" : undefined}
            onMouseEnter={() => setPointed(run)}
          >
            <span style={{ height: `${(100 * (measure(run) ?? 0)) / (top || 1)}%` }} />
          </Link>
        ))}
      </div>
      <div className="axis">
        <small>{day(timeOf(first))}</small>
        <small>highest {spell(top)}</small>
        <small>{day(timeOf(last))}</small>
      </div>
    </figure>
  );
}
