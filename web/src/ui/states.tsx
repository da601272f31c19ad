import type { UseQueryResult } from "@tanstack/react-query";
import { CircleAlert, type LucideIcon } from "lucide-react";
import { Fragment, type ReactNode } from "react";
import { HubError } from "../api/client";
import { type Place, usePlace } from "../shell/place";
import { Link } from "./links";

export function Loading({ what }: { what: string }) {
  return (
    <p className="loading" role="status">
      {what}…
    </p>
  );
}

export function Empty({ icon: Icon, title, children }: { icon: LucideIcon; title: string; children?: ReactNode }) {
  return (
    <div className="empty">
      <Icon aria-hidden />
      <strong>{title}</strong>
      {children && <div>{children}</div>}
    </div>
  );
}

/** The hub's messages put commands between backticks. */
export function Message({ text }: { text: string }) {
  return [...text.matchAll(/`([^`]+)`|[^`]+|`/g)].map((part) =>
    part[1] ? <code key={part.index}>{part[1]}</code> : <Fragment key={part.index}>{part[0]}</Fragment>,
  );
}

function instead(place: Place, what: string, candidate: string): Place {
  if (place.asset) return what.includes("known column") ? { ...place, column: candidate } : { asset: candidate };
  return { job: candidate, run: place.run };
}

export function Failure({ error, retry }: { error: Error; retry: () => void }) {
  const place = usePlace();
  const problem = error instanceof HubError ? error.problem : { what: `This view broke: ${error.message}` };
  const isWrongName = problem.kind === "NotFoundError" || problem.kind === "AmbiguousNameError";
  return (
    <div role="alert" className="failure">
      <Empty icon={CircleAlert} title={problem.what}>
        {problem.hint && <Message text={problem.hint} />}
        <ul>
          {problem.candidates?.map((candidate) => (
            <li key={candidate}>
              <Link to={instead(place, problem.what, candidate)}>{candidate}</Link>
            </li>
          ))}
        </ul>
        {!isWrongName && (
          <button type="button" className="button" onClick={retry}>
            Try again
          </button>
        )}
      </Empty>
    </div>
  );
}

export function Refusal({ error }: { error: Error | null }) {
  if (!error) return null;
  const { hint, candidates = [] } = error instanceof HubError ? error.problem : { hint: null };
  return (
    <p role="alert" className="note bad">
      {[error.message, hint, candidates.join(", ")].filter(Boolean).join(" ")}
    </p>
  );
}

type LoadedProps<Data> = { query: UseQueryResult<Data>; what: string; children: (data: Data) => ReactNode };

export function Loaded<Data>({ query, what, children }: LoadedProps<Data>) {
  if (query.data !== undefined) return children(query.data);
  return query.error ? <Failure error={query.error} retry={query.refetch} /> : <Loading what={what} />;
}
