import { SearchCheck } from "lucide-react";
import type { Diagnosis, Suspect } from "../api/types";
import { SUSPECTS_MARKED } from "../graph/useLineage";
import { change, select, usePlace } from "../shell/place";
import { moment, plural } from "../text/format";
import { titleOf } from "../text/names";
import { JobLink, RunLink } from "../ui/links";
import { Few, Owners, Pruned, Section } from "../ui/parts";
import { Empty, Message } from "../ui/states";
import { PanelBody, PanelHead } from "./PanelHead";

const REASONS: Record<Suspect["reason"], string> = {
  manual_change: "Changed by hand",
  failed_run: "A run failed",
  new_writer: "A new job wrote it",
  schema_change: "Its columns changed",
  code_change: "Its code changed",
  inputs_change: "Its inputs changed",
  late_input: "An input came late",
  late: "It is late",
  row_count: "Unusual row count",
  failed_assertion: "A test failed",
  hung_run: "A run has not ended",
  missing_load: "A load is missing",
  doubled_load: "A load ran twice",
  value_change: "Unusual values",
  unrecorded_change: "An unrecorded change",
};

export function WhyPanel({ diagnosis }: { diagnosis: Diagnosis }) {
  const { root, column, suspects, rerun, unchecked, examined, made_at, blind_spots = [] } = diagnosis;
  const under = [`${plural(examined, "asset")} examined`, made_at && `last written ${moment(made_at)}`];
  return (
    <>
      <PanelHead title={`Why might ${column ?? titleOf(root)} be wrong?`} under={under.filter(Boolean).join(" · ")} />
      <PanelBody>
        <Pruned before={diagnosis.pruned_before} />
        {suspects.length ? (
          <Section title="Suspects, likeliest first">
            <Few items={suspects} first={SUSPECTS_MARKED}>
              {(some) => (
                <ol className="suspects">
                  {some.map((suspect, index) => (
                    <Card key={suspect.fqn} suspect={suspect} rank={index + 1} />
                  ))}
                </ol>
              )}
            </Few>
          </Section>
        ) : (
          <Empty icon={SearchCheck} title="Nothing upstream looks unusual.">
            That does not show that the values are right. If you know when it was last right, give that time under the
            clock above the graph.
          </Empty>
        )}
        {rerun.length > 0 && (
          <Section title="Once it is fixed, rerun these jobs in this order">
            <ol className="numbered">
              {rerun.map((job) => (
                <li key={job}>
                  <JobLink job={job} />
                </li>
              ))}
            </ol>
          </Section>
        )}
        {blind_spots.length > 0 && (
          <Section title="Blind spots that could hide a cause">
            <ul className="entries">
              {blind_spots.map(({ kind, fqn, job, detail, hint }) => (
                <li key={`${kind} ${fqn} ${job} ${detail}`}>
                  <strong>{fqn ? titleOf(fqn) : job}</strong> {detail}
                  <small>
                    <Message text={hint} />
                  </small>
                </li>
              ))}
            </ul>
          </Section>
        )}
        {unchecked.length > 0 && (
          <Section title="What was not checked">
            <ul className="entries">
              {unchecked.map(({ what, assets }) => (
                <li key={what}>
                  {what}
                  {assets.length < examined && (
                    <small className="clamped">{assets.map((fqn) => titleOf(fqn)).join(", ")}</small>
                  )}
                </li>
              ))}
            </ul>
          </Section>
        )}
      </PanelBody>
    </>
  );
}

function Card({ suspect, rank }: { suspect: Suspect; rank: number }) {
  const { show = [] } = usePlace();
  const steps = suspect.path.length - 1;
  function open() {
    if (rank > SUSPECTS_MARKED) change({ show: [...new Set([...show, ...suspect.path])] });
    select({ node: suspect.fqn, tab: "runs" });
  }
  return (
    <li>
      <span className="status rank">{rank}</span>
      <div>
        <button type="button" className="text-button quiet" title={suspect.fqn} onClick={open}>
          <strong>{titleOf(suspect.fqn)}</strong>
        </button>
        <small>
          {steps ? `${plural(steps, "step")} upstream` : "This asset"} · <Owners owners={suspect.owners} />
        </small>
        {suspect.signals.map(({ reason, detail, run, job }) => (
          <p key={`${reason} ${detail}`}>
            <b>{REASONS[reason]}</b> {detail}{" "}
            {run && (
              <RunLink run={run} job={job}>
                See the run
              </RunLink>
            )}
          </p>
        ))}
        {suspect.echo_of && <small>Probably just an effect of {titleOf(suspect.echo_of)}.</small>}
      </div>
    </li>
  );
}
