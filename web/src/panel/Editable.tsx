import { Pencil } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useCallback, useRef, useState } from "react";
import { type Edit, isConflict } from "../api/client";
import { useEdit } from "../api/queries";
import { useEditable } from "../mend/useMend";
import { useDraft } from "../ui/drafts";
import { IconButton } from "../ui/IconButton";
import { Message, Refusal } from "../ui/states";

export type Subject = { asset: string; column?: string };

/** `before` is the text as it was when the editor opened, since others may have changed it meanwhile. */
export type Draft = { text: string; before: string };

type Props = Subject & {
  what: string;
  hint?: string;
  text: string;
  /** Null if the draft says the same in other words. */
  asEdit: (draft: Draft) => Edit<"annotate"> | null;
  /** What saving would do. */
  preview?: (draft: Draft) => ReactNode;
  children: ReactNode;
};

export function Editable({ asset, column, what, hint, text, asEdit, preview, children }: Props) {
  const [draft, setDraft] = useDraft<Draft>(what, asset, column);
  const [said, setSaid] = useState<string[]>([]);
  const saving = useEdit("annotate");
  const isInConflict = isConflict(saving.error);
  const isEditable = useEditable();
  const wasOpenedHere = useRef(false);
  const focusField = useCallback((field: HTMLTextAreaElement | null) => {
    if (!wasOpenedHere.current) return;
    field?.focus();
    field?.setSelectionRange(field.value.length, field.value.length);
  }, []);
  const focusAgain = useCallback((button: HTMLElement | null) => {
    if (wasOpenedHere.current && document.activeElement === document.body) button?.focus();
  }, []);

  function show(next: Draft | undefined, notes: string[] = []) {
    wasOpenedHere.current = true;
    setDraft(next);
    setSaid(notes);
    saving.reset();
  }
  async function save(given: Draft) {
    if (given.text === given.before) return show(undefined);
    const edit = asEdit(given);
    if (!edit) return show(undefined, ["Nothing changed. Order, spacing and repeats are not kept."]);
    const report = await saving.mutateAsync({ asset, column, ...edit }).catch(() => null);
    if (!report) return;
    const isSilent = !report.changes.length && !report.notes.length;
    show(undefined, isSilent ? ["Nothing changed. The hub has this already."] : report.notes);
  }

  if (!draft || !isEditable) {
    return (
      <div className="editable">
        <div>
          {children}
          {said.length > 0 && (
            <p role="status" className="note warn">
              <Message text={said.join(" ")} />
            </p>
          )}
        </div>
        {isEditable && (
          <IconButton
            ref={focusAgain}
            icon={Pencil}
            label={`Edit the ${what}`}
            onClick={() => show({ text, before: text })}
          />
        )}
      </div>
    );
  }
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key === "Escape") show(undefined);
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) void save(draft);
  };
  return (
    <div className="fields">
      <textarea
        ref={focusField}
        aria-label={what}
        rows={3}
        readOnly={saving.isPending}
        value={draft.text}
        onChange={(event) => setDraft({ ...draft, text: event.target.value })}
        onKeyDown={onKeyDown}
      />
      {hint && <small>{hint}</small>}
      {preview?.(draft)}
      {isInConflict ? (
        <div role="alert" className="note bad">
          Someone else changed the {what} while you were editing, so yours is not saved. Theirs:
          <blockquote className="prose">{text || "(empty)"}</blockquote>
        </div>
      ) : (
        <Refusal error={saving.error} />
      )}
      <div className="actions">
        <button
          type="button"
          className={isInConflict ? "button danger" : "button primary"}
          disabled={saving.isPending}
          onClick={() => save(isInConflict ? { ...draft, before: text } : draft)}
        >
          {isInConflict ? "Replace theirs" : "Save"}
        </button>
        <button type="button" className="button" onClick={() => show(undefined)}>
          Cancel
        </button>
      </div>
    </div>
  );
}
