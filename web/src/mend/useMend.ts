/** A mend is one edit, with the edits that undo it. */

import { useMutation } from "@tanstack/react-query";
import { type Edit, type Editing, edit } from "../api/client";
import { refresh, useMayEdit } from "../api/queries";
import type { Correction } from "../api/types";
import { usePlace } from "../shell/place";
import { createStore } from "../ui/drafts";

export type Step = { [Name in Editing]: [Name, Edit<Name>] }[Editing];
/** `after` runs before the screen is read again, so it can leave a view of what is gone. */
export type Mend = { step: Step; undo: Step[]; done: string; after?: () => void };

export const lastMend = createStore<{ said: string; undo: Step[] } | null>(null);

/** An edit changes the present, so none is offered in a view of the past. Why's `since` shows no past graph. */
export function useIsPast(): boolean {
  const { at, since, ever, view } = usePlace();
  return Boolean(at || ever || (since && view !== "why"));
}

export function useEditable(): boolean {
  const isPast = useIsPast();
  return useMayEdit() && !isPast;
}

async function apply({ step, undo, done, after }: Mend) {
  const report = await edit(step[0], step[1]);
  const changes = "changes" in report ? report.changes.length : 1;
  const [first, ...rest] = undo;
  // The undoing is refused too, if someone else edits this link in between.
  const seen = step[0] === "link" ? step[1].seen_edits : undefined;
  const steps: Step[] =
    first?.[0] === "link" && typeof seen === "number"
      ? [["link", { ...first[1], seen_edits: seen + changes }], ...rest]
      : undo;
  lastMend.set(changes ? { said: done, undo: steps } : { said: "Nothing changed. It was so already.", undo: [] });
  after?.();
}

export function useMend() {
  return useMutation({ mutationFn: apply, onSettled: (_, error) => refresh(error) });
}

type Change = Pick<Correction, "kind" | "name"> & Partial<Correction>;

function ends({ name, other, source_column, target_column }: Change): Edit<"link"> {
  return { sources: [name], to: other ?? "", column: source_column ? [source_column] : null, to_column: target_column };
}

export function making(change: Change, seen_edits?: number): Step {
  const { kind, name, other, removed, hidden, reason } = change;
  if (kind === "merge") return ["alias", { name, shown: other ?? "" }];
  if (kind === "deletion") return ["delete", { asset: name }];
  return ["link", { ...ends(change), remove: removed, hide: hidden, description: reason, seen_edits }];
}

export function undoing(change: Change, seen_edits?: number): Step {
  const { kind, name, other, removed, hidden } = change;
  if (kind === "merge") return ["alias", { name, shown: other ?? "", remove: true }];
  if (kind === "deletion") return ["delete", { asset: name, undo: true }];
  return ["link", { ...ends(change), restore: removed, unhide: hidden, seen_edits }];
}

/** A removal that is made again would also take the links that were added since the first. */
export function restoring(change: Change, seen_edits?: number): Pick<Mend, "step" | "undo"> {
  const { kind, removed, hidden, reason } = change;
  const again: Step =
    kind === "edge"
      ? ["link", { ...ends(change), unrestore: removed, hide: hidden, description: reason }]
      : making(change);
  return { step: undoing(change, seen_edits), undo: [again] };
}

/** Linking also shows a hidden edge again, so its undoing hides that once more. */
export function linking(change: Change, corrections: Correction[], seen_edits?: number): Pick<Mend, "step" | "undo"> {
  const columns = ({ source_column, target_column }: Change) => `${source_column} ${target_column}`.toLowerCase();
  const unhidden = corrections.filter(
    (each) => each.hidden && (!each.source_column || columns(each) === columns(change)),
  );
  return {
    step: ["link", { ...ends(change), seen_edits }],
    undo: [making({ ...change, removed: true }), ...unhidden.map((each) => making({ ...each, removed: false }))],
  };
}
