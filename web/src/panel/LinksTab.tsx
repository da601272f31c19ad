import { Plus } from "lucide-react";
import { useCallback, useState } from "react";
import { useEdit, useMayEdit, useRead } from "../api/queries";
import type { Direction } from "../api/types";
import { select, useTime } from "../shell/place";
import { AssetPicker } from "../ui/AssetPicker";
import { AssetLabel } from "../ui/links";
import { Few, Section } from "../ui/parts";
import { Loaded, Refusal } from "../ui/states";

export function LinksTab({ fqn }: { fqn: string }) {
  return (
    <>
      <Side fqn={fqn} direction="upstream" title="Made from" adding="Add a source" />
      <Side fqn={fqn} direction="downstream" title="Feeds" adding="Add a reader" />
    </>
  );
}

function Side({ fqn, direction, title, adding }: { fqn: string; direction: Direction; title: string; adding: string }) {
  const { at, ever } = useTime();
  const query = useRead(direction, { asset: fqn, depth: 1, at, ever });
  const linking = useEdit("link");
  const [isAdding, setAdding] = useState(false);
  const focus = useCallback((input: HTMLInputElement | null) => input?.focus(), []);
  const isUpstream = direction === "upstream";

  function link(other: string) {
    const ends = isUpstream ? { sources: [other], to: fqn } : { sources: [fqn], to: other };
    linking.mutate(ends, { onSuccess: () => setAdding(false) });
  }

  const action = useMayEdit() && (
    <button type="button" className="text-button" onClick={() => setAdding(!isAdding)}>
      {!isAdding && <Plus aria-hidden />}
      {isAdding ? "Cancel" : adding}
    </button>
  );
  return (
    <Section title={title} action={action}>
      {isAdding && (
        <>
          <AssetPicker
            ref={focus}
            label={adding}
            placeholder="Find an asset, or name a new one"
            onPick={link}
            onText={link}
            textLabel={(text) => `Link “${text}” as typed`}
          />
          <Refusal error={linking.error} />
        </>
      )}
      <Loaded query={query} what="Reading its links">
        {({ edges }) => (
          <Few
            items={[...Map.groupBy(edges, (edge) => (isUpstream ? edge.source : edge.target))].map(
              ([other, own]) => [other, own.find((edge) => edge.current) ?? own[0]] as const,
            )}
            first={10}
          >
            {(some) => (
              <ul className="entries">
                {!some.length && <li className="muted">Nothing is known.</li>}
                {some.map(([other, edge]) => (
                  <li key={other}>
                    <button
                      type="button"
                      className="asset-link"
                      title={other}
                      onClick={() => select({ from: edge?.source, node: edge?.target })}
                    >
                      <AssetLabel fqn={other} />
                      <span className="chip end">{edge?.stale ? "stale" : edge?.current ? edge.evidence : "past"}</span>
                    </button>
                  </li>
                ))}
              </ul>
            )}
          </Few>
        )}
      </Loaded>
    </Section>
  );
}
