import { useMutation } from "@tanstack/react-query";
import { Undo2, X } from "lucide-react";
import { useEffect, useRef, useSyncExternalStore } from "react";
import { edit } from "../api/client";
import { refresh, useMayEdit } from "../api/queries";
import { Breakable } from "../ui/Breakable";
import { IconButton } from "../ui/IconButton";
import { Refusal } from "../ui/states";
import { lastMend, type Step } from "./useMend";

async function undo(steps: Step[]) {
  for (const step of steps) await edit(step[0], step[1]);
  lastMend.set({ said: "Undone.", undo: [] });
}

/** Says what the last mend did, until the next one or until it is dismissed. */
export function UndoBar() {
  const last = useSyncExternalStore(lastMend.subscribe, lastMend.get);
  const undoing = useMutation({ mutationFn: undo, onSettled: (_, error) => refresh(error) });
  const mayEdit = useMayEdit();
  const bar = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (!last) return;
    undoing.reset();
    // The button that was pressed may have gone, and the keyboard's place with it.
    if (document.activeElement === document.body) bar.current?.focus();
  }, [last, undoing.reset]);
  if (!last || !mayEdit) return null;
  return (
    <div ref={bar} className="undo-bar" tabIndex={-1}>
      <p role="status">
        <Breakable text={last.said} />
      </p>
      {last.undo.length > 0 && (
        <button type="button" className="button" disabled={undoing.isPending} onClick={() => undoing.mutate(last.undo)}>
          <Undo2 aria-hidden /> Undo
        </button>
      )}
      <IconButton icon={X} label="Dismiss" onClick={() => lastMend.set(null)} />
      <Refusal error={undoing.error} lead="It could not be undone." />
    </div>
  );
}
