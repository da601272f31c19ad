import { CircleCheck, CircleDashed, CircleX, Clock, FlaskConical, LoaderCircle, PenLine, Trash2 } from "lucide-react";

/** An asset's health, or a run's state. */
export const STATES = {
  ok: { label: "Up to date", tone: "good", icon: CircleCheck },
  failed: { label: "Failed", tone: "bad", icon: CircleX },
  test_failed: { label: "Test failed", tone: "bad", icon: FlaskConical },
  late: { label: "Late", tone: "warn", icon: Clock },
  changed: { label: "Changed", tone: "info", icon: PenLine },
  dropped: { label: "Dropped", tone: "plain", icon: Trash2 },
  unknown: { label: "No runs", tone: "plain", icon: CircleDashed },
  COMPLETE: { label: "Succeeded", tone: "good", icon: CircleCheck },
  FAIL: { label: "Failed", tone: "bad", icon: CircleX },
  ABORT: { label: "Aborted", tone: "bad", icon: CircleX },
  RUNNING: { label: "Running", tone: "info", icon: LoaderCircle },
  UNKNOWN: { label: "Unknown", tone: "plain", icon: CircleDashed },
};

export function Status({ state, label }: { state: string; label?: string }) {
  const { tone, icon: Icon, ...usual } = STATES[state as keyof typeof STATES] ?? STATES.UNKNOWN;
  return (
    <span className={`status ${tone}`}>
      <Icon aria-hidden />
      {label ?? usual.label}
    </span>
  );
}
