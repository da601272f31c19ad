import { Search } from "lucide-react";
import { type KeyboardEvent, type ReactNode, type Ref, useId, useRef, useState } from "react";
import type { Answer } from "../api/client";
import { cache, question, useRead } from "../api/queries";
import type { SearchHit } from "../api/types";
import { nameOf, unquoted } from "../text/names";
import { namesAmong } from "../text/shortest";
import { AssetIcon } from "./AssetIcon";
import { Breakable } from "./Breakable";
import { Clipped } from "./Clipped";
import { JobLabel } from "./links";
import { useSettled } from "./useSettled";

const HITS = 8;
const JOBS = 3;

type Option = { key: string; content: ReactNode; pick: () => void };

type Props = {
  ref?: Ref<HTMLInputElement>;
  label: string;
  placeholder: string;
  columnOf?: (hit: SearchHit, text: string) => string | undefined;
  onPick: (asset: string, column?: string) => void;
  /** With this, jobs are offered after the assets. */
  onJob?: (job: string) => void;
  /** The last option takes the text itself, unless it has no label. */
  onText?: (text: string) => void;
  textLabel?: (text: string, total: number) => string | null;
  /** For an edit: Enter takes only an option that was moved to, or the one asset that has the text as its name. */
  isStrict?: boolean;
  /** The text, if the caller keeps it. A pick then leaves it, in case it is refused. */
  draft?: readonly [string, (text: string) => void];
  /** It finds the assets of that time, and otherwise today's. */
  time?: { at?: string; ever?: boolean };
};

function isNamed(hit: SearchHit, text: string): boolean {
  const [fqn, wanted] = [unquoted(hit.fqn).toLowerCase(), unquoted(text).toLowerCase()];
  const isEnding = fqn.endsWith(wanted) && /(^|[.:/])$/.test(fqn.slice(0, -wanted.length));
  return isEnding || hit.name.toLowerCase() === wanted;
}

export function AssetPicker(props: Props) {
  const { ref, label, placeholder, columnOf, onPick, onJob, onText, textLabel, isStrict, draft, time } = props;
  const id = useId();
  const own = useState("");
  const [typed, setTyped] = draft ?? own;
  const first = isStrict ? -1 : 0;
  const [active, setActive] = useState(first);
  const [isUnsure, setUnsure] = useState(false);
  const [isFocused, setFocused] = useState(false);
  const list = useRef<HTMLDivElement>(null);
  const text = typed.trim();
  const asked = text ? { text, limit: HITS, ...time } : null;
  const { data, error } = useRead("search", asked, { keep: true });
  // Finding jobs costs the hub more, so it waits for a pause.
  const settled = useSettled(text);
  const jobs = useRead("job-search", onJob && text && settled === text ? { text, limit: JOBS } : null);
  const options = data ? optionsOf(data, jobs.data) : [];
  const count = options.length;
  const isAwaitingJobs = Boolean(onJob) && jobs.isPending;
  const isOpen = isFocused && Boolean(text && (error || count || (data && !isAwaitingJobs)));

  function optionsOf({ hits, total }: Answer<"search">, found?: Answer<"job-search">): Option[] {
    const name = namesAmong(hits);
    const last = textLabel?.(text, total + (found?.jobs.length ?? 0));
    return [
      ...hits.map((hit) => ({
        key: `asset ${hit.fqn}`,
        content: <Hit hit={hit} name={name(hit.fqn)} column={columnOf?.(hit, text)} />,
        pick: () => onPick(hit.fqn, columnOf?.(hit, text)),
      })),
      ...(found?.jobs ?? []).map((each) => ({
        key: `job ${each.job}`,
        content: <JobLabel {...each} />,
        pick: () => onJob?.(each.job),
      })),
      ...(last ? [{ key: "text", content: <span className="accent">{last}</span>, pick: () => onText?.(text) }] : []),
    ];
  }

  function choose(option: Option | undefined) {
    if (!option) return;
    if (!draft) setTyped("");
    (document.activeElement as HTMLElement | null)?.blur();
    option.pick();
  }

  async function onKeyDown(event: KeyboardEvent<HTMLInputElement>) {
    if (event.nativeEvent.isComposing) return;
    if (event.key === "Escape") event.currentTarget.blur();
    if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      event.preventDefault();
      const next = (event.key === "ArrowDown" ? active + 1 : Math.max(active, 0) + count - 1) % (count || 1);
      setActive(next);
      list.current?.children[next]?.scrollIntoView({ block: "nearest" });
    }
    if (event.key === "Enter" && asked) {
      event.preventDefault();
      if (active > first && active < count) return choose(options[active]);
      // The options on the screen may still be those of the text before.
      const found = await cache.fetchQuery(question("search", asked)).catch(() => null);
      const named = found?.hits.filter((hit) => isNamed(hit, text)) ?? [];
      if (isStrict)
        return found && named.length === 1 ? choose(optionsOf({ ...found, hits: named })[0]) : setUnsure(true);
      const ofJobs = onJob && !found?.total && cache.fetchQuery(question("job-search", { text, limit: JOBS }));
      if (found) choose(optionsOf(found, ofJobs ? await ofJobs.catch(() => undefined) : undefined)[0]);
    }
  }

  return (
    <div className="picker">
      <Search aria-hidden />
      <input
        ref={ref}
        role="combobox"
        aria-label={label}
        aria-expanded={isOpen && count > 0}
        aria-controls={id}
        aria-activedescendant={isOpen && count && active >= 0 ? `${id}-${active}` : undefined}
        autoComplete="off"
        spellCheck={false}
        placeholder={placeholder}
        value={typed}
        onChange={(event) => {
          setTyped(event.target.value);
          setActive(first);
          setUnsure(false);
        }}
        onFocus={() => setFocused(true)}
        onBlur={() => setFocused(false)}
        onKeyDown={onKeyDown}
      />
      <div className="options" hidden={!isOpen}>
        {!count && (
          <p role="status">{error?.message ?? `Nothing has “${text}” in its name, columns or description.`}</p>
        )}
        {isUnsure && count > 0 && <p role="status">No one asset has that name. Pick one of these.</p>}
        <div ref={list} id={id} role="listbox" aria-label="Results" hidden={!count}>
          {options.map((option, index) => (
            <div
              key={option.key}
              id={`${id}-${index}`}
              role="option"
              tabIndex={-1}
              aria-selected={index === active}
              onMouseMove={() => setActive(index)}
              onMouseDown={(event) => {
                event.preventDefault();
                choose(option);
              }}
            >
              {option.content}
            </div>
          ))}
        </div>
      </div>
    </div>
  );
}

function Hit({ hit, name, column }: { hit: SearchHit; name: string; column?: string }) {
  return (
    <>
      <span className="two-lines">
        <strong>
          <Breakable text={name} />
        </strong>
        <Clipped as="small" text={nameOf(hit.fqn).whereabouts} />
      </span>
      <AssetIcon fqn={hit.fqn} kind={hit.kind} />
      {column && <code className="chip">{column}</code>}
    </>
  );
}
