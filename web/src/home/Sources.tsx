import type { UseQueryResult } from "@tanstack/react-query";
import type { SourceState } from "../api/types";
import { duration, every } from "../text/format";
import { Breakable } from "../ui/Breakable";
import { Ago, Few, Section } from "../ui/parts";
import { Status } from "../ui/Status";
import { Loaded, Message, Refusal } from "../ui/states";

const urgency = (source: SourceState) => (source.error ? 2 : Number(source.is_behind));

export function Sources({ query }: { query: UseQueryResult<SourceState[]> }) {
  return (
    <Section title="Sources">
      {query.data && <Refusal error={query.error} />}
      <Loaded query={query} what="Reading the last syncs">
        {(sources) => (
          <Few items={sources.toSorted((a, b) => urgency(b) - urgency(a))} first={8}>
            {(shown) => (
              <ul className="card rows syncs">
                {!shown.length && (
                  <li className="muted">
                    <p>
                      No source has been synced. <code>headwater init</code> finds those of a repository.
                    </p>
                  </li>
                )}
                {shown.map((source) => (
                  <Source key={`${source.project}/${source.name}`} source={source} />
                ))}
              </ul>
            )}
          </Few>
        )}
      </Loaded>
    </Section>
  );
}

function Source({ source }: { source: SourceState }) {
  const { project, name, command, tried_at, synced_at, error, is_behind } = source;
  return (
    <li>
      <div className="title">
        <strong>
          <Breakable text={name} />
        </strong>
        <span className="chips end">
          {error && <Status state="failed" />}
          {is_behind && <Status state="late" label="Overdue" />}
          {!error && !is_behind && <Status state="ok" label="Synced" />}
        </span>
      </div>
      <small>{[project, command, source.every && every(source.every)].filter(Boolean).join(" · ")}</small>
      <small>
        {error ? "Tried" : "Synced"} <Ago at={tried_at} />
        {!error && source.seconds > 0 && `, in ${duration(source.seconds)}`}
        {error && (synced_at ? ". Last synced " : ". Never synced")}
        {error && synced_at && <Ago at={synced_at} />}
      </small>
      {error && (
        <small className="clamped" title={error}>
          <Message text={error} />
        </small>
      )}
    </li>
  );
}
