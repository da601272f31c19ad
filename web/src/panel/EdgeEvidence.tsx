import { useRead } from "../api/queries";
import type { Edge } from "../api/types";
import { moment, plural, sentence } from "../text/format";
import { exactly } from "../text/period";
import { useJobNames } from "../text/useNames";
import { JobLink, RunLink } from "../ui/links";
import { Code, Facts, Section } from "../ui/parts";
import { SqlDiff } from "../ui/SqlDiff";
import { Status } from "../ui/Status";
import { Loading, Refusal } from "../ui/states";

const EVIDENCE: Record<string, string> = {
  observed: "A run reported it.",
  parsed: "It was read from the job's code.",
  declared: "A person or a configuration says so.",
  assumed: "A run read one and wrote the other, among others. Nothing confirms that this one feeds that one.",
};

/** One job's edge, and the time at which it is seen. With no time, it is seen now. */
export type Sighting = { edge: Edge; at?: string };

/** The code of the edge's run, or else that which its job had while the edge was there. */
function useCode(sighting?: Sighting) {
  const { job, run, current, last_seen } = sighting?.edge ?? {};
  const at = current ? sighting?.at : last_seen;
  const ofRun = useRead("show", job && run ? { job, run } : null);
  const isOfJob = !run || ofRun.isError || ofRun.data?.technical.sql === null;
  const ofJob = useRead("show", job && isOfJob ? { job, runs: 1, at } : null);
  return {
    sql: ofRun.data?.technical.sql ?? ofJob.data?.technical.sql,
    location: ofRun.data?.technical.code ?? ofJob.data?.technical.code,
    title: isOfJob && at ? `The job's SQL on ${exactly(at)}` : isOfJob && run ? "The job's latest SQL" : "SQL",
    run: ofRun.data?.operational.runs[0],
    isLoading: ofRun.isLoading || ofJob.isLoading,
    error: ofJob.error,
  };
}

type Props = { seen: Sighting; earlier?: Sighting; note?: string; isOneOfSeveral: boolean };

export function EdgeEvidence({ seen, earlier, note, isOneOfSeveral }: Props) {
  const { edge, at } = seen;
  const { job, run } = edge;
  const [code, old] = [useCode(seen), useCode(earlier)];
  const jobName = useJobNames([job]);
  return (
    <>
      <Section title={isOneOfSeveral ? `Evidence from ${job ? jobName(job) : "a person"}` : "Evidence"}>
        {note && <p className="note">{note}</p>}
        {edge.stale && <p className="note warn">Stale: its job has not shown this link for a long time.</p>}
        <p>
          <strong>{sentence(edge.evidence)}.</strong> {EVIDENCE[edge.evidence]}
        </p>
        <Facts
          facts={{
            Note: edge.description,
            Job: job && <JobLink job={job} />,
            [at ? "Last run by then" : edge.current ? "Latest run" : "Last run"]: run && (
              <span className="chips">
                <RunLink run={run} job={job} />
                {code.run && <Status state={code.run.state} />}
              </span>
            ),
            Wrote: typeof code.run?.rows === "number" && plural(code.run.rows, "row"),
            "First seen": moment(edge.first_seen),
            "Last seen": moment(edge.last_seen),
            Code: code.location,
          }}
        />
      </Section>
      {(code.isLoading || old.isLoading) && <Loading what="Reading its SQL" />}
      <Refusal error={code.error} />
      {old.sql && code.sql && old.sql !== code.sql && (
        <Section title="How its SQL changed">
          <SqlDiff before={old.sql} after={code.sql} />
        </Section>
      )}
      {code.sql && (
        <Section title={code.title}>
          <Code text={code.sql} />
        </Section>
      )}
    </>
  );
}
