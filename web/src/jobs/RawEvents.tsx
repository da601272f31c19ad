import { ChevronRight } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useRead } from "../api/queries";
import { count, moment } from "../text/format";
import { Code, Few, Pruned, Section } from "../ui/parts";
import { Loaded } from "../ui/states";

const PRUNED = "Its body has been pruned.";
const UNREAD = "Its body was not kept, since it was empty, too large or in no format that the hub can read.";

/** Moves only white space, since parsing and printing would round long numbers. */
function indented(body: string): string {
  try {
    JSON.parse(body);
  } catch {
    return body;
  }
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.min(depth, 40))}`;
  return body.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") depth--;
    if (token === "{" || token === "[" || token === ",") return token + newLine();
    if (token === "}" || token === "]") return newLine() + token;
    return token === ":" ? ": " : token.trim();
  });
}

export function Record({ body, isCut, children }: { body: string | null; isCut: boolean; children: ReactNode }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <details className="record" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <ChevronRight aria-hidden />
        {children}
      </summary>
      {isOpen &&
        (body?.trim() ? <Code text={indented(body)} /> : <p className="muted">{body === null ? PRUNED : UNREAD}</p>)}
      {isCut && <p className="muted">It is too long to show whole.</p>}
    </details>
  );
}

export function RawEvents({ job, run }: { job: string; run?: string }) {
  const query = useRead("raw-events", { job, run });
  return (
    <Section title={query.data?.truncated ? "Latest raw events" : "Raw events"}>
      <Pruned before={query.data?.pruned_before} />
      <Loaded query={query} what="Reading the log">
        {({ events }) => (
          <Few items={events} first={6}>
            {(shown) => (
              <div className="card">
                {shown.map((event) => (
                  <Record key={event.position} body={event.body} isCut={event.truncated}>
                    <code className="event-type">{event.type}</code>
                    {moment(event.at)}
                    <small className="end">
                      {event.derived ? "Worked out from its SQL" : event.sender && `Sent by ${event.sender}`}
                      {event.derived || event.sender ? " · record " : "Record "}
                      {count(event.position)}
                    </small>
                  </Record>
                ))}
              </div>
            )}
          </Few>
        )}
      </Loaded>
    </Section>
  );
}
