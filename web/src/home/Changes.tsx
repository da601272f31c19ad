import { useState } from "react";
import { useRead } from "../api/queries";
import type { Overview } from "../api/types";
import { summary, weightiestFirst } from "../text/differences";
import { DAY, timeText } from "../text/format";
import { AssetLink } from "../ui/links";
import { Ago, Few, Owners, Section } from "../ui/parts";
import { Loaded } from "../ui/states";

/** These are no faults in themselves, so they are not incidents. */
export function ChangesByHand({ overview }: { overview: Overview }) {
  const changes = overview.attention.filter((each) => each.state === "changed");
  if (!changes.length) return null;
  return (
    <Section title="Changed by hand this week">
      <Few items={changes} first={4}>
        {(shown) => (
          <ul className="card rows concerns">
            {shown.map((each) => (
              <li key={`${each.fqn} ${each.at} ${each.detail}`}>
                <AssetLink fqn={each.fqn} />
                <span className="two-lines wrapping">
                  <span>{each.detail}</span>
                  <small>
                    {each.at && <Ago at={each.at} />} · <Owners owners={each.owners} />
                  </small>
                </span>
              </li>
            ))}
          </ul>
        )}
      </Few>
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
