import type { Description } from "../api/types";
import { Code, Section } from "../ui/parts";

/** Of the run that is shown, or of the job's last run. */
export function RunError({ title, shown: { operational } }: { title: string; shown: Description }) {
  const [run] = operational.runs;
  const trace = operational.stack_trace;
  const hasFailed = run?.state === "FAIL" || run?.state === "ABORT";
  return (
    <>
      {(run?.error || (hasFailed && !trace)) && (
        <Section title={title}>
          {run.error ? <Code text={run.error} isError /> : <p className="muted">The run gave no error message.</p>}
        </Section>
      )}
      {trace && (
        <Section title="Stack trace">
          <Code text={trace} />
        </Section>
      )}
    </>
  );
}
