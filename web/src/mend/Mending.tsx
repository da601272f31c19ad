import { X } from "lucide-react";
import { useCallback, useEffect, useId, useSyncExternalStore } from "react";
import { useNames } from "../text/useNames";
import { Breakable } from "../ui/Breakable";
import { IconButton } from "../ui/IconButton";
import { Deletion } from "./Deletion";
import { SourceMends } from "./EdgeMends";
import { MergeWith, Twins } from "./Merge";
import { closeTask, type Task, task } from "./task";
import { UndoBar } from "./UndoBar";
import { useEditable } from "./useMend";
import "../styles/mend.css";

const TITLES = { merge: "Merge", delete: "Delete", links: "Mend the links into" };

/** The open mend's dialog, and the last mend's Undo. All outside a dialog is inert, so Undo moves into it. */
export function Mending() {
  const open = useSyncExternalStore(task.subscribe, task.get);
  const isEditable = useEditable();
  useEffect(() => {
    addEventListener("popstate", closeTask);
    return () => removeEventListener("popstate", closeTask);
  }, []);
  return open && isEditable ? <Dialog {...open} /> : <UndoBar />;
}

function Dialog({ kind, asset, hint }: Task) {
  const id = useId();
  const name = useNames([asset]);
  const show = useCallback((dialog: HTMLDialogElement) => {
    const opener = document.activeElement as HTMLElement | null;
    dialog.showModal();
    return () => queueMicrotask(() => opener?.focus());
  }, []);
  return (
    <dialog ref={show} className="mend" aria-labelledby={id} onClose={closeTask}>
      <div className="mend-head">
        <h2 id={id}>
          {TITLES[kind]} <Breakable text={name(asset)} />
        </h2>
        <IconButton icon={X} label="Close" onClick={closeTask} />
      </div>
      {kind === "merge" && (hint ? <Twins hint={hint} /> : <MergeWith asset={asset} />)}
      {kind === "delete" && <Deletion asset={asset} />}
      {kind === "links" && (
        <>
          <SourceMends target={asset} />
          <UndoBar />
        </>
      )}
    </dialog>
  );
}
