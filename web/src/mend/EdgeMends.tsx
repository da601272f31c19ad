import { ChevronRight, EyeOff, Unlink } from "lucide-react";
import { useRead } from "../api/queries";
import type { LinkDetails } from "../api/types";
import { plural } from "../text/format";
import { useNames } from "../text/useNames";
import { useDraft } from "../ui/drafts";
import { AssetLabel } from "../ui/links";
import { Few, Section } from "../ui/parts";
import { Loaded } from "../ui/states";
import { ColumnLinks, columnPairs } from "./ColumnLinks";
import { Confirm } from "./Confirm";
import { CorrectionList } from "./Corrections";
import { OnlyToday } from "./offers";
import { making, undoing, useEditable, useIsPast } from "./useMend";

type Props = { source: string; target: string; onGone?: () => void };

/** Today's column links between two assets, and all that can be done to their link. */
export function EdgeMends({ source, target, onGone }: Props) {
  const isPast = useIsPast();
  const query = useRead("link-details", isPast ? null : { source, target });
  if (isPast) return <OnlyToday />;
  return (
    <Loaded query={query} what="Reading its column links">
      {(details) => {
        const isThere = details.is_reported || details.linked.length > 0;
        return (
          <>
            {isThere && <ColumnLinks details={details} />}
            {details.corrections.length > 0 && (
              <Section title="Hidden or removed">
                <CorrectionList corrections={details.corrections} first={5} seenEdits={details.edits} />
              </Section>
            )}
            {isThere && <Removal details={details} onGone={onGone} />}
          </>
        );
      }}
    </Loaded>
  );
}

function Removal({ details, onGone }: { details: LinkDetails; onGone?: () => void }) {
  const { source, target, linked, reported, is_reported: hidden, edits } = details;
  const [reason, setReason] = useDraft<string>("removal", source, target);
  const name = useNames([source, target]);
  const removed = linked.length > 0;
  if (!useEditable()) return null;
  if (reason === undefined) {
    return (
      <div className="section">
        <button type="button" className="button" onClick={() => setReason("")}>
          {removed ? <Unlink aria-hidden /> : <EyeOff aria-hidden />} {removed ? "Remove" : "Hide"} this link
        </button>
      </div>
    );
  }
  const change = { kind: "edge", name: source, other: target, removed, hidden, reason } as const;
  const columns = columnPairs([...linked, ...reported]).length;
  const close = () => setReason(undefined);
  function after() {
    close();
    onGone?.();
  }
  const done = `${removed ? "Removed" : "Hid"} the link ${name(source)} → ${name(target)}.`;
  return (
    <div className="section fields">
      <p className="note warn">
        {removed && "The link made by hand is taken back. "}
        {hidden && "What producers report between these two is hidden, now and in future. "}
        {columns > 0 && `${plural(columns, "column link")} will go with it. `}
        You can restore all of it.
      </p>
      {hidden && (
        <label>
          Why is it wrong?
          <input placeholder="Optional" value={reason} onChange={(event) => setReason(event.target.value)} />
        </label>
      )}
      <Confirm
        label={removed ? "Yes, remove it" : "Yes, hide it"}
        isDanger
        mend={{ step: making(change, edits), undo: [undoing(change)], done, after }}
        cancel="Keep it"
        onCancel={close}
      />
    </div>
  );
}

/** Every link into an asset, the hidden ones too. Each opens to its mends. */
export function SourceMends({ target }: { target: string }) {
  const trace = useRead("upstream", { asset: target, depth: 1 });
  const corrections = useRead("corrections", { asset: target }).data?.corrections ?? [];
  const [opened, setOpened] = useDraft<string>("source", target);
  return (
    <Loaded query={trace} what="Reading its links">
      {({ edges }) => {
        const taken = corrections.filter((each) => each.kind === "edge" && each.other === target);
        const sources = [...new Set([...edges.map((edge) => edge.source), ...taken.map((each) => each.name)])].sort();
        if (!sources.length)
          return <p className="muted">Nothing is known to feed it. Add a source in its Links tab.</p>;
        return (
          <Few items={sources} first={20}>
            {(some) => (
              <ul className="entries">
                {some.map((source) => {
                  const isOpen = sources.length === 1 || source === opened;
                  const evidence = edges.find((edge) => edge.source === source)?.evidence;
                  const isHidden = taken.some((each) => each.name === source && each.hidden);
                  return (
                    <li key={source}>
                      <button
                        type="button"
                        className="asset-link"
                        aria-expanded={isOpen}
                        onClick={() => setOpened(isOpen ? undefined : source)}
                      >
                        <AssetLabel fqn={source} />
                        <span className="chip end">{evidence ?? (isHidden ? "hidden" : "removed")}</span>
                        <ChevronRight aria-hidden />
                      </button>
                      {isOpen && <EdgeMends source={source} target={target} />}
                    </li>
                  );
                })}
              </ul>
            )}
          </Few>
        );
      }}
    </Loaded>
  );
}
