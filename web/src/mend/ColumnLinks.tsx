import { EyeOff, Plus, Unlink } from "lucide-react";
import { type FormEvent, useId } from "react";
import type { Edge, LinkDetails } from "../api/types";
import { columnsOf, useAsset } from "../panel/useAsset";
import { useNames } from "../text/useNames";
import { useDraft } from "../ui/drafts";
import { IconButton } from "../ui/IconButton";
import { Few, Section } from "../ui/parts";
import { Refusal } from "../ui/states";
import { linking, making, undoing, useEditable, useMend } from "./useMend";

type Pair = { source_column: string; target_column: string };

const keyOf = (pair: Pair | Edge) => `${pair.source_column} → ${pair.target_column}`;

/** Each once, however many jobs report it. A column that only filters or joins leads to no column. */
export function columnPairs(edges: Edge[]): Pair[] {
  const pairs = edges.flatMap(({ source_column, target_column }) =>
    source_column && target_column ? { source_column, target_column } : [],
  );
  return [...new Map(pairs.map((pair) => [keyOf(pair), pair])).values()];
}

export function ColumnLinks({ details }: { details: LinkDetails }) {
  const { source, target, linked, reported, edits } = details;
  const [draft, setDraft] = useDraft<Pair>("columns", source, target);
  const name = useNames([source, target]);
  const mending = useMend();
  const isEditable = useEditable();
  const [byHand, byJobs] = [new Set(linked.map(keyOf)), new Set(reported.map(keyOf))];
  const edge = (pair: Pair) => ({ kind: "edge", name: source, other: target, ...pair }) as const;
  const inWords = (pair: Pair) => `${name(source, pair.source_column)} → ${name(target, pair.target_column)}`;

  function take(pair: Pair) {
    const change = { ...edge(pair), removed: byHand.has(keyOf(pair)), hidden: byJobs.has(keyOf(pair)) };
    const done = `${change.removed ? "Removed" : "Hid"} the link ${inWords(pair)}.`;
    mending.mutate({ step: making(change, edits), undo: [undoing(change)], done });
  }
  function submit(event: FormEvent) {
    event.preventDefault();
    const pair = { source_column: draft?.source_column.trim() ?? "", target_column: draft?.target_column.trim() ?? "" };
    const done = `Linked ${inWords(pair)}.`;
    mending.mutate({ ...linking(edge(pair), details.corrections, edits), done, after: () => setDraft(undefined) });
  }
  function toggle() {
    mending.reset();
    setDraft(draft ? undefined : { source_column: "", target_column: "" });
  }

  const action = isEditable && (
    <button type="button" className="text-button" onClick={toggle}>
      {!draft && <Plus aria-hidden />}
      {draft ? "Cancel" : "Link columns"}
    </button>
  );
  return (
    <Section title="Column links" action={action}>
      {isEditable && draft && (
        <form className="fields" onSubmit={submit}>
          {(["source_column", "target_column"] as const).map((end) => (
            <ColumnField
              key={end}
              asset={end === "source_column" ? source : target}
              label={end === "source_column" ? `From a column of ${name(source)}` : `To a column of ${name(target)}`}
              value={draft[end]}
              onChange={(column) => setDraft({ ...draft, [end]: column })}
            />
          ))}
          <div className="actions">
            <button type="submit" className="button primary" disabled={mending.isPending}>
              Link them
            </button>
          </div>
        </form>
      )}
      <Refusal error={mending.error} />
      <Few items={columnPairs([...linked, ...reported])} first={8}>
        {(some) => (
          <ul className="entries">
            {!some.length && <li className="muted">None is known.</li>}
            {some.map((pair) => (
              <li key={keyOf(pair)}>
                <div className="spread column-link">
                  <span className="wrapping">{keyOf(pair)}</span>
                  {byHand.has(keyOf(pair)) && <span className="chip">by hand</span>}
                  {isEditable && !Object.values(pair).includes("*") && (
                    <IconButton
                      icon={byHand.has(keyOf(pair)) ? Unlink : EyeOff}
                      label={`${byHand.has(keyOf(pair)) ? "Remove" : "Hide"} ${keyOf(pair)}`}
                      disabled={mending.isPending}
                      onClick={() => take(pair)}
                    />
                  )}
                </div>
              </li>
            ))}
          </ul>
        )}
      </Few>
    </Section>
  );
}

type FieldProps = { asset: string; label: string; value: string; onChange: (column: string) => void };

/** Free text, since the hub may know only some of an asset's columns. */
function ColumnField({ asset, label, value, onChange }: FieldProps) {
  const id = useId();
  const shown = useAsset(asset).data;
  return (
    <label>
      {label}
      <input required list={id} autoComplete="off" value={value} onChange={(event) => onChange(event.target.value)} />
      <datalist id={id}>{shown && columnsOf(shown).map(({ name }) => <option key={name} value={name} />)}</datalist>
    </label>
  );
}
