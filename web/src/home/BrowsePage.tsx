import { SearchX } from "lucide-react";
import { useEffect, useRef } from "react";
import type { Answer } from "../api/client";
import { useRead } from "../api/queries";
import type { SearchHit } from "../api/types";
import { adjust, change, type Place, usePlace } from "../shell/place";
import { count, plural, sentence } from "../text/format";
import { platformLabel } from "../text/names";
import { Choice } from "../ui/Choice";
import { Clipped } from "../ui/Clipped";
import { AssetLink, AssetName, JobLabel, Link } from "../ui/links";
import { Few, Owners, Page, Section } from "../ui/parts";
import { Status } from "../ui/Status";
import { Empty, Loaded, Refusal } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { TextFilter } from "../ui/TextFilter";

const PAGE = 50;
const COLUMNS_LISTED = 6;

const narrow = (changes: Place) => change({ ...changes, offset: undefined });
const from = (first: number): Place => ({ offset: first > 0 ? `${first}` : undefined });

function about({ fqn, dropped, description, columns }: SearchHit) {
  if (!dropped && !description && !columns.length) return null;
  return (
    <>
      {dropped && <Status state="dropped" />}
      <span className="clamped">{description}</span>
      <span className="chips">
        {columns.slice(0, COLUMNS_LISTED).map((column) => (
          <Link key={column} to={{ asset: fqn, column }} className="chip">
            <code>{column}</code>
          </Link>
        ))}
        {columns.length > COLUMNS_LISTED && <small>and {count(columns.length - COLUMNS_LISTED)} more</small>}
      </span>
    </>
  );
}

function tagsOf({ tags, inherited }: SearchHit) {
  const all = [...new Set([...tags, ...inherited.map((each) => each.tag)])];
  if (!all.length) return null;
  return (
    <span className="chips">
      {all.map((tag) => (
        <Link key={tag} to={{ page: "browse", tag }} className="chip" title={tag}>
          <Clipped text={tags.includes(tag) ? tag : `${tag} (inherited)`} />
        </Link>
      ))}
    </span>
  );
}

const COLUMNS: Column<SearchHit>[] = [
  {
    title: "Asset",
    cell: ({ fqn, kind, name, column }) => (
      <AssetLink fqn={fqn} kind={kind} name={name} to={{ asset: fqn, column: column ?? undefined }} />
    ),
  },
  { title: "Description", cell: about },
  { title: "Owners", cell: (hit) => <Owners owners={hit.owners} /> },
  { title: "Tags", cell: tagsOf },
];

export function BrowsePage() {
  const { text = "", platform, kind, group, owner, tag, ...place } = usePlace();
  const offset = Math.min(Math.max(0, Number.parseInt(place.offset ?? "", 10) || 0), 1e9);
  const query = useRead("search", { text, platform, kind, group, owner, tag, offset, limit: PAGE }, { keep: true });
  const { data: values, error } = useRead("search-filters", {});
  const groups = useRead("entries", {}).data?.groups.map((each) => each.id) ?? [];
  return (
    <Page title="Browse">
      <h1>Browse</h1>
      <div className="filters">
        <TextFilter label="Words to find" placeholder="Any words" />
        <Choice
          label="Platform"
          value={platform}
          options={values?.platforms ?? []}
          spell={platformLabel}
          onChange={(platform) => narrow({ platform })}
        />
        <Choice
          label="Kind"
          value={kind}
          options={values?.kinds ?? []}
          spell={sentence}
          onChange={(kind) => narrow({ kind })}
        />
        <Choice label="Owner" value={owner} options={values?.owners ?? []} onChange={(owner) => narrow({ owner })} />
        <Choice label="Tag" value={tag} options={values?.tags ?? []} onChange={(tag) => narrow({ tag })} />
        {(group || groups.length > 0) && (
          <Choice label="Entry group" value={group} options={groups} onChange={(group) => narrow({ group })} />
        )}
        <span className="muted end">{query.data && plural(query.data.total, "asset")}</span>
      </div>
      {values?.truncated && <p className="note">The lists leave out rare owners and tags. Type one to find it.</p>}
      {query.data && <Refusal error={error} />}
      <Loaded query={query} what="Searching">
        {(found) => <Hits found={found} isCurrent={!query.isPlaceholderData} />}
      </Loaded>
      {text.trim() && ![platform, kind, group, owner, tag].some(Boolean) && <Jobs text={text} />}
    </Page>
  );
}

function Jobs({ text }: { text: string }) {
  const { data, error } = useRead("job-search", { text, limit: PAGE });
  if (!data?.jobs.length && !error) return null;
  return (
    <Section title="Jobs" action={data?.truncated && <small>More may fit. Add a word to find them.</small>}>
      <Refusal error={error} />
      {data && (
        <ul className="card rows">
          {data.jobs.map((each) => (
            <li key={each.job}>
              <Link to={{ job: each.job }} className="asset-link" title={each.job}>
                <JobLabel {...each} />
              </Link>
            </li>
          ))}
        </ul>
      )}
    </Section>
  );
}

function Hits({ found, isCurrent }: { found: Answer<"search">; isCurrent: boolean }) {
  const { hits, total, offset, truncated, gaps, index_behind } = found;
  const { text, platform, kind, group, owner, tag } = usePlace();
  const isFiltered = [text, platform, kind, group, owner, tag].some(Boolean) || !isCurrent;
  const list = useRef<HTMLDivElement>(null);
  const isPastTheEnd = offset > 0 && offset >= total;
  useEffect(() => {
    if (isCurrent && isPastTheEnd) adjust(from(Math.floor((total - 1) / PAGE) * PAGE));
  }, [isCurrent, isPastTheEnd, total]);

  // Another page is read from its top, by the eye and by the keyboard.
  const shownOffset = useRef(offset);
  useEffect(() => {
    if (shownOffset.current === offset) return;
    shownOffset.current = offset;
    list.current?.closest(".scroller")?.scrollTo(0, 0);
    if (!document.activeElement?.matches("input, select")) list.current?.focus({ preventScroll: true });
  }, [offset]);

  return (
    <div ref={list} tabIndex={-1} className="hits" aria-busy={!isCurrent || isPastTheEnd}>
      {index_behind && <p className="note warn">The hub is busy, so the latest changes may be missing.</p>}
      {gaps.length > 0 && <Unfollowed gaps={gaps} />}
      {hits.length > 0 && <Table label="Assets" rows={hits} columns={COLUMNS} keyOf={(hit) => hit.fqn} />}
      {!total && !isFiltered && (
        <Empty icon={SearchX} title="This hub has no assets yet.">
          <Link to={{}}>Home</Link> shows how to send some.
        </Empty>
      )}
      {!total && isFiltered && (
        <Empty icon={SearchX} title="No asset fits.">
          Try fewer words, or <Link to={{ page: "browse" }}>clear the filters</Link>.
        </Empty>
      )}
      {hits.length > 0 && hits.length < total && (
        <div className="filters">
          <span className="muted end">
            {count(offset + 1)} to {count(offset + hits.length)} of {count(total)}
          </span>
          <button type="button" className="button" disabled={!offset} onClick={() => change(from(offset - PAGE))}>
            Previous
          </button>
          <button type="button" className="button" disabled={!truncated} onClick={() => change(from(offset + PAGE))}>
            Next
          </button>
        </div>
      )}
    </div>
  );
}

function Unfollowed({ gaps }: { gaps: Answer<"search">["gaps"] }) {
  const targets = [...new Set(gaps.map((gap) => gap.target))];
  return (
    <details className="note warn">
      <summary>The tag may also have reached {plural(targets.length, "asset")} with no column lineage.</summary>
      <Few items={targets} first={8}>
        {(shown) => (
          <ul>
            {shown.map((fqn) => (
              <li key={fqn}>
                <Link to={{ asset: fqn }} className="quiet" title={fqn}>
                  <AssetName fqn={fqn} />
                </Link>
              </li>
            ))}
          </ul>
        )}
      </Few>
    </details>
  );
}
