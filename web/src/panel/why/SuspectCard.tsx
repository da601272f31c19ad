import type { Signal, Suspect } from "../../api/types";
import { SUSPECTS_MARKED } from "../../graph/useLineage";
import { change, select, usePlace } from "../../shell/place";
import { moment, plural } from "../../text/format";
import { HistoryChart } from "../../ui/HistoryChart";
import { AssetName, Link, RunLink } from "../../ui/links";
import { Code, Owners } from "../../ui/parts";
import { SqlDiff } from "../../ui/SqlDiff";
import { Message } from "../../ui/states";

const RUNS = { tab: "runs", label: "See its runs" };

/** Each with the tab of the suspect's panel that shows more of it. */
const REASONS: Record<Suspect["reason"], { title: string; more?: { tab: string; label: string } }> = {
  manual_change: { title: "Changed by hand", more: { tab: "about", label: "See its details" } },
  failed_run: { title: "A run failed" },
  new_writer: { title: "A new job wrote it", more: RUNS },
  schema_change: { title: "Its columns changed", more: { tab: "columns", label: "See its columns" } },
  code_change: { title: "Its code changed" },
  inputs_change: { title: "Its inputs changed", more: { tab: "links", label: "See its inputs" } },
  late_input: { title: "An input came late", more: RUNS },
  late: { title: "It is late", more: RUNS },
  row_count: { title: "Unusual row count" },
  failed_assertion: { title: "A test failed" },
  hung_run: { title: "A run has not ended" },
  missing_load: { title: "A load is missing", more: RUNS },
  doubled_load: { title: "A load ran twice", more: RUNS },
  value_change: { title: "Unusual values" },
  unrecorded_change: { title: "An unrecorded change", more: RUNS },
};

export function SuspectCard({ suspect, rank }: { suspect: Suspect; rank: number }) {
  const { show = [] } = usePlace();
  const { fqn, path, owners, signals, echo_of } = suspect;
  function open(tab: string) {
    if (rank > SUSPECTS_MARKED) change({ show: [...new Set([...show, ...path])] });
    select({ node: fqn, tab });
  }
  return (
    <li>
      <span className="status rank">{rank}</span>
      <div>
        <button type="button" className="text-button quiet" title={fqn} onClick={() => open("runs")}>
          <strong>
            <AssetName fqn={fqn} />
          </strong>
        </button>
        <small>
          {path.length > 1 ? `${plural(path.length - 1, "step")} upstream` : "This asset"} · <Owners owners={owners} />
        </small>
      </div>
      {signals.map((signal) => (
        <Evidence key={`${signal.reason} ${signal.at} ${signal.detail}`} fqn={fqn} signal={signal} open={open} />
      ))}
      {echo_of && (
        <small>
          Probably just an effect of <AssetName fqn={echo_of} />.
        </small>
      )}
    </li>
  );
}

function Evidence({ fqn, signal, open }: { fqn: string; signal: Signal; open: (tab: string) => void }) {
  const { reason, detail, column, at } = signal;
  const { job, run, before, after, history } = signal.evidence ?? {};
  const { title, more } = REASONS[reason];
  // Outside Why a period is a difference, which has no column's panel.
  const hasProfile = !usePlace().since && column && (reason === "value_change" || reason === "unrecorded_change");
  return (
    <section className="signal">
      <p>
        <b>{title}</b> {before && at ? `This change was made to its job by ${moment(at)}.` : <Message text={detail} />}
      </p>
      {after && (before ? <SqlDiff before={before} after={after} /> : <Code text={after} />)}
      {history && <HistoryChart history={history} column={history.metric === "rows" ? null : column} inQuestion={at} />}
      <div className="signal-links">
        {run && (
          <RunLink run={run} job={job ?? null}>
            {reason === "failed_assertion" ? "See the test's run" : "See the run"}
          </RunLink>
        )}
        {job && !run && <Link to={{ job }}>See the job</Link>}
        {hasProfile && <Link to={{ asset: fqn, column, tab: "profile" }}>See its profile</Link>}
        {(more || !job) && (
          <button type="button" className="text-button" onClick={() => open((more ?? RUNS).tab)}>
            {(more ?? RUNS).label}
          </button>
        )}
      </div>
    </section>
  );
}
