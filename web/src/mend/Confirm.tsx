import { Refusal } from "../ui/states";
import { type Mend, useMend } from "./useMend";

type Props = { label: string; mend: Mend; isDanger?: boolean; cancel?: string; onCancel: () => void };

/** The last step of a mend, after the text that says what it will do. */
export function Confirm({ label, mend, isDanger, cancel = "Cancel", onCancel }: Props) {
  const mending = useMend();
  return (
    <>
      <Refusal error={mending.error} />
      <div className="actions">
        <button
          type="button"
          className={isDanger ? "button danger" : "button primary"}
          disabled={mending.isPending}
          onClick={() => mending.mutate(mend)}
        >
          {label}
        </button>
        <button type="button" className="button" onClick={onCancel}>
          {cancel}
        </button>
      </div>
    </>
  );
}
