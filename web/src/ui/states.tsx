import type { UseQueryResult } from "@tanstack/react-query";
import { CircleAlert, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { HubError } from "../api/client";
import { type Place, usePlace } from "../shell/place";
import { unquoted } from "../text/names";
import { Breakable } from "./Breakable";
import { Link } from "./links";

export function Loading({ what }: { what: string }) {
  return (
    <p className="loading" role="status">
      {what}…
    </p>
  );
}

/** `isPage` says that it stands for a whole page, and so has that page's heading. */
type EmptyProps = { icon: LucideIcon; title: string; isPage?: boolean; children?: ReactNode };

export function Empty({ icon: Icon, title, isPage, children }: EmptyProps) {
  const Title = isPage ? "h1" : "strong";
  return (
    <div className="empty">
      <Icon aria-hidden />
      <Title>
        <Message text={title} />
      </Title>
      {children && <div>{children}</div>}
    </div>
  );
}

const QUOTED = "`(?:[^`]|``)+`";
const PLAIN = "[^\\s`.,;()']+";
/** An FQN with a segment in backticks, which are then not the marks of code. */
const NAME = `\\b[a-z][a-z0-9_]*:(?:${PLAIN}\\.)*${QUOTED}(?!\\w)(?:\\.(?:${QUOTED}|${PLAIN}))*`;
const PARTS = new RegExp(`((?:headwater alias|(?<=: )headwater) .+$)|(${NAME})|\`((?:${NAME}|[^\`])+)\``, "g");

/** Any message of the hub's. What it puts in backticks is shown as code, and a command keeps its exact text. */
export function Message({ text }: { text: string }) {
  const parts: ReactNode[] = [];
  let end = 0;
  for (const { 0: whole, 1: command, 2: name, 3: code, index } of text.matchAll(PARTS)) {
    parts.push(
      <Breakable key={`before ${index}`} text={text.slice(end, index)} />,
      <code key={index} title={name}>
        {command ?? <Breakable text={code ?? unquoted(name ?? "")} />}
      </code>,
    );
    end = index + whole.length;
  }
  return [...parts, <Breakable key="rest" text={text.slice(end)} />];
}

function instead(place: Place, what: string, candidate: string): Place {
  if (place.asset) return what.includes("known column") ? { ...place, column: candidate } : { asset: candidate };
  return { job: candidate, run: place.run };
}

/** `during` is the work that failed, since several parts of a screen may fail alike. */
type FailureProps = { error: Error; retry: () => void; during?: string; isPage?: boolean };

export function Failure({ error, retry, during, isPage }: FailureProps) {
  const place = usePlace();
  const problem = error instanceof HubError ? error.problem : { what: `This view broke: ${error.message}` };
  const isWrongName = problem.kind === "NotFoundError" || problem.kind === "AmbiguousNameError";
  return (
    <div role="alert" className="failure">
      <Empty icon={CircleAlert} title={problem.what} isPage={isPage}>
        {during && !isWrongName && `${during} failed. `}
        {problem.hint && <Message text={problem.hint} />}
        <ul>
          {problem.candidates?.map((candidate) => (
            <li key={candidate}>
              <Link to={instead(place, problem.what, candidate)}>
                <Breakable text={candidate} />
              </Link>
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

export function Refusal({ error, lead }: { error: Error | null; lead?: string }) {
  if (!error) return null;
  const { hint, candidates = [] } = error instanceof HubError ? error.problem : { hint: null };
  return (
    <p role="alert" className="note bad">
      <Message text={[lead, error.message, hint, candidates.join(", ")].filter(Boolean).join(" ")} />
    </p>
  );
}

type LoadedProps<Data> = {
  query: UseQueryResult<Data>;
  what: string;
  isPage?: boolean;
  children: (data: Data) => ReactNode;
};

export function Loaded<Data>({ query, what, isPage, children }: LoadedProps<Data>) {
  if (query.data !== undefined) return children(query.data);
  return query.error ? (
    <Failure error={query.error} retry={query.refetch} during={what} isPage={isPage} />
  ) : (
    <Loading what={what} />
  );
}
