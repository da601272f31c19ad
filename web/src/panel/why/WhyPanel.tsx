import { SearchCheck } from "lucide-react";
import type { Diagnosis } from "../../api/types";
import { SUSPECTS_MARKED } from "../../graph/useLineage";
import { moment, plural } from "../../text/format";
import { useNames } from "../../text/useNames";
import { AssetName, JobLink, Link } from "../../ui/links";
import { Few, Pruned, Section } from "../../ui/parts";
import { Empty, Message } from "../../ui/states";
import { PanelBody, PanelHead } from "../PanelHead";
import { SuspectCard } from "./SuspectCard";
import "../../styles/why.css";

const UNCHECKED_NAMED = 12;

export function WhyPanel({ diagnosis }: { diagnosis: Diagnosis }) {
  const { root, column, suspects, rerun, unchecked, examined, made_at, blind_spots = [] } = diagnosis;
  const name = useNames([root, ...unchecked.flatMap(({ assets }) => assets.slice(0, UNCHECKED_NAMED))]);
  const under = [`${plural(examined, "asset")} examined`, made_at && `last written ${moment(made_at)}`];
  return (
    <>
      <PanelHead title={`Why might ${column ?? name(root)} be wrong?`} under={under.filter(Boolean).join(" · ")} />
      <PanelBody>
        <Pruned before={diagnosis.pruned_before} />
        {suspects.length ? (
          <Section title="Suspects, likeliest first">
            <Few items={suspects} first={SUSPECTS_MARKED}>
              {(some) => (
                <ol className="suspects">
                  {some.map((suspect, index) => (
                    <SuspectCard key={suspect.fqn} suspect={suspect} rank={index + 1} />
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
        <p className="section">
          <Link to={{ asset: root, column: column ?? undefined, view: "explain" }}>Explain one number</Link> to get the
          queries for the rows behind it.
        </p>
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
                  <strong>{fqn ? <AssetName fqn={fqn} /> : job && <JobLink job={job} />}</strong>
                  <span>
                    <Message text={detail} />
                  </span>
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
                  <span>
                    <Message text={what.replace("Use --since", "Give an earlier time under the clock")} />
                  </span>
                  {assets.length < examined && (
                    <small>
                      {assets
                        .slice(0, UNCHECKED_NAMED)
                        .map((fqn) => name(fqn))
                        .join(", ")}
                      {assets.length > UNCHECKED_NAMED && ` and ${plural(assets.length - UNCHECKED_NAMED, "other")}`}
                    </small>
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
