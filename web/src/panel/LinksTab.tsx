import { Plus } from "lucide-react";
import { useRead } from "../api/queries";
import type { Direction } from "../api/types";
import { AddLink } from "../mend/AddLink";
import { AssetCorrections } from "../mend/Corrections";
import { OnlyToday } from "../mend/offers";
import { useEditable } from "../mend/useMend";
import { select, useTime } from "../shell/place";
import { useDraft } from "../ui/drafts";
import { AssetLabel } from "../ui/links";
import { Few, Section } from "../ui/parts";
import { Loaded } from "../ui/states";

export function LinksTab({ fqn }: { fqn: string }) {
  const { at } = useTime();
  return (
    <>
      <Side fqn={fqn} direction="upstream" title="Made from" adding="Add a source" />
      <Side fqn={fqn} direction="downstream" title="Feeds" adding="Add a reader" />
      {!at && <AssetCorrections asset={fqn} />}
      <OnlyToday />
    </>
  );
}

function Side({ fqn, direction, title, adding }: { fqn: string; direction: Direction; title: string; adding: string }) {
  const { at, ever } = useTime();
  const query = useRead(direction, { asset: fqn, depth: 1, at, ever });
  const [text, setText] = useDraft<string>(direction, fqn);
  const isEditable = useEditable();
  const isUpstream = direction === "upstream";
  const isAdding = isEditable && text !== undefined;
  const action = isEditable && (
    <button type="button" className="text-button" onClick={() => setText(isAdding ? undefined : "")}>
      {!isAdding && <Plus aria-hidden />}
      {isAdding ? "Cancel" : adding}
    </button>
  );
  return (
    <Section title={title} action={action}>
      {isAdding && (
        <AddLink
          label={adding}
          draft={[text, setText]}
          endsWith={(other) => (isUpstream ? { source: other, target: fqn } : { source: fqn, target: other })}
        />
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
