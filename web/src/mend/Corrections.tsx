import { History } from "lucide-react";
import { useRead } from "../api/queries";
import type { Correction } from "../api/types";
import { byWhom, count } from "../text/format";
import { unquoted } from "../text/names";
import { useNames } from "../text/useNames";
import { Breakable } from "../ui/Breakable";
import { Ago, Few, Section } from "../ui/parts";
import { Empty, Loaded, Refusal } from "../ui/states";
import { FullName } from "./FullName";
import { restoring, useEditable, useMend } from "./useMend";

export function AllCorrections() {
  return (
    <Loaded query={useRead("corrections", {})} what="Reading the corrections">
      {({ corrections, truncated }) =>
        corrections.length ? (
          <>
            <div className="card corrections">
              <CorrectionList corrections={corrections} first={50} />
            </div>
            {truncated && (
              <p className="muted more">
                These are the latest {count(corrections.length)}. An asset's Links tab lists its own.
              </p>
            )}
          </>
        ) : (
          <Empty icon={History} title="Nothing has been merged, deleted, hidden or removed." />
        )
      }
    </Loaded>
  );
}

export function AssetCorrections({ asset }: { asset: string }) {
  const { data, error } = useRead("corrections", { asset });
  if (!data?.corrections.length) return <Refusal error={error} />;
  return (
    <Section title="Corrections">
      <CorrectionList corrections={data.corrections} first={5} />
    </Section>
  );
}

type Props = { corrections: Correction[]; first: number; seenEdits?: number };

export function CorrectionList({ corrections, first, seenEdits }: Props) {
  return (
    <Few items={corrections} first={first}>
      {(some) => (
        <ul className="entries" aria-label="Corrections">
          {some.map((each) => (
            <Row key={JSON.stringify(each)} correction={each} seenEdits={seenEdits} />
          ))}
        </ul>
      )}
    </Few>
  );
}

function verbOf({ kind, removed, hidden }: Correction): string {
  if (kind !== "edge") return kind === "merge" ? "Merged" : "Deleted";
  return removed ? (hidden ? "Removed and hidden" : "Removed") : "Hidden";
}

function Row({ correction, seenEdits }: { correction: Correction; seenEdits?: number }) {
  const { kind, name, other, source_column, target_column, reason, by, at } = correction;
  const short = useNames(kind === "edge" ? [name, other] : []);
  const mending = useMend();
  const what = kind === "edge" && other ? `${short(name, source_column)} → ${short(other, target_column)}` : null;
  const done = `${kind === "merge" ? "Unmerged" : "Restored"} ${what ?? unquoted(name)}.`;
  return (
    <li>
      <div className="spread">
        <span className="two-lines wrapping">
          <span>
            {what ? <Breakable text={what} /> : <FullName fqn={name} />}
            {kind === "merge" && other && (
              <>
                {" "}
                into <FullName fqn={other} />
              </>
            )}
          </span>
          <small>
            {verbOf(correction)}
            {byWhom(by)} <Ago at={at} /> {reason && `· ${reason}`}
          </small>
        </span>
        {useEditable() && (
          <button
            type="button"
            className="button end"
            disabled={mending.isPending}
            onClick={() => mending.mutate({ ...restoring(correction, seenEdits), done })}
          >
            {kind === "merge" ? "Unmerge" : "Restore"}
          </button>
        )}
      </div>
      <Refusal error={mending.error} />
    </li>
  );
}
