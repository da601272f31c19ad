import { Check, Copy } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useTime } from "../shell/place";
import { ago, moment } from "../text/format";
import { ownerName } from "../text/names";
import { Clipped } from "./Clipped";
import { copyText } from "./clipboard";
import { IconButton } from "./IconButton";

export function Section({ title, action, children }: { title: string; action?: ReactNode; children: ReactNode }) {
  return (
    <section className="section" aria-label={title}>
      <div className="section-head">
        <h2>{title}</h2>
        {action}
      </div>
      {children}
    </section>
  );
}

/** What is not known is left out. */
export function Facts({ facts }: { facts: Record<string, ReactNode> }) {
  const known = Object.entries(facts).filter(([, value]) => value);
  if (!known.length) return <p className="muted">Nothing has been reported.</p>;
  return (
    <dl className="facts">
      {known.map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** In a view of the past, "a day ago" could count from either time, so it is the date. */
export function Ago({ at }: { at: string }) {
  const isPast = Boolean(useTime().at);
  return (
    <time dateTime={at} title={moment(at)}>
      {isPast ? moment(at) : ago(at)}
    </time>
  );
}

export function Pruned({ before }: { before?: string | null }) {
  return before ? (
    <p className="note">History before {moment(before)} was pruned, so runs from then may be missing.</p>
  ) : null;
}

export function Owners({ owners }: { owners: string[] }) {
  if (!owners.length) return <span className="muted">No owner</span>;
  return (
    <span className="owners" title={owners.join(", ")}>
      {owners.map(ownerName).join(", ")}
    </span>
  );
}

export function Tags({ tags }: { tags: string[] }) {
  if (!tags.length) return null;
  return (
    <span className="chips">
      {tags.map((tag) => (
        <span key={tag} className="chip" title={tag}>
          <Clipped text={tag} />
        </span>
      ))}
    </span>
  );
}

export function CopyButton({ text, label }: { text: string; label: string }) {
  const [isDone, setDone] = useState(false);
  const copy = () => copyText(text).then(setDone);
  return <IconButton icon={isDone ? Check : Copy} label={label} onClick={copy} onBlur={() => setDone(false)} />;
}

export function Code({ text, isError = false, label = "Copy" }: { text: string; isError?: boolean; label?: string }) {
  return (
    <div className={isError ? "code bad" : "code"}>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <pre tabIndex={0}>{text}</pre>
      <CopyButton text={text} label={label} />
    </div>
  );
}

export function Page({ title, children }: { title: string; children: ReactNode }) {
  return (
    <div className="scroller">
      <title>{title === "Headwater" ? title : `${title} · Headwater`}</title>
      <div className="page">{children}</div>
    </div>
  );
}

/** Long lists start short. */
export function Few<Item>(props: { items: Item[]; first: number; children: (items: Item[]) => ReactNode }) {
  const [most, setMost] = useState(props.first);
  const rest = props.items.length - most;
  return (
    <>
      {props.children(props.items.slice(0, most))}
      {rest > 0 && (
        <button type="button" className="text-button more" onClick={() => setMost(most + 200)}>
          {rest > 200 ? `Show 200 more, of ${rest.toLocaleString("en")}` : `Show ${rest} more`}
        </button>
      )}
    </>
  );
}
