import { CircleCheck } from "lucide-react";
import { useState } from "react";
import { useRead } from "../api/queries";
import type { Overview } from "../api/types";
import { summary, weightiestFirst } from "../text/differences";
import { DAY, timeText } from "../text/format";
import { AssetLink, RunLink } from "../ui/links";
import { Ago, Few, Owners, Section } from "../ui/parts";
import { Status } from "../ui/Status";
import { Empty, Loaded } from "../ui/states";

export function Attention({ overview: { attention, truncated } }: { overview: Overview }) {
  return (
    <Section title="Needs attention">
      {!attention.length && (
        <div className="card">
          <Empty icon={CircleCheck} title="Nothing has failed, and nothing is late." />
        </div>
      )}
      <Few items={attention} first={6}>
        {(shown) => (
          <ul className="card rows concerns">
            {shown.map((each) => (
              <li key={`${each.fqn} ${each.state} ${each.at} ${each.detail}`}>
                <AssetLink fqn={each.fqn} />
                <span className="two-lines wrapping">
                  <span className="clamped" title={each.detail ?? undefined}>
                    {each.state === "changed" && "By hand: "}
                    {each.detail ?? "Its last run gave no error message."}
                  </span>
                  <small>
                    {each.state === "late" && "Last written "}
                    {each.at && <Ago at={each.at} />} · <Owners owners={each.owners} />
                    {each.run && " · "}
                    {each.run && (
                      <RunLink run={each.run} job={each.job}>
                        See the run
                      </RunLink>
                    )}
                  </small>
                </span>
                <Status state={each.state} />
              </li>
            ))}
          </ul>
        )}
      </Few>
      {truncated && <p className="muted more">Only the likeliest assets were examined, so there may be more.</p>}
    </Section>
  );
}

/** Comparing the whole of a large hub takes seconds, so there it waits to be asked. */
export function RecentChanges({ isLarge }: { isLarge: boolean }) {
  const [since] = useState(() => timeText(Math.floor(Date.now() / DAY - 7) * DAY));
  const [isWanted, setWanted] = useState(!isLarge);
  const query = useRead("diff", isWanted ? { from: since } : null);
  return (
    <Section title="Changed in the last week">
      {isWanted ? (
        <Loaded query={query} what="Comparing with a week ago">
          {({ changes }) => (
            <Few items={[...Map.groupBy(weightiestFirst(changes), (each) => each.fqn)]} first={5}>
              {(shown) => (
                <ul className="card rows concerns">
                  {!shown.length && <li className="muted">No link, column, code or owner has changed.</li>}
                  {shown.map(([fqn, own]) => (
                    <li key={fqn}>
                      <AssetLink fqn={fqn} to={{ asset: fqn, since }} />
                      <span>{summary(own)}</span>
                    </li>
                  ))}
                </ul>
              )}
            </Few>
          )}
        </Loaded>
      ) : (
        <button type="button" className="button" onClick={() => setWanted(true)}>
          Compare with a week ago
        </button>
      )}
    </Section>
  );
}
