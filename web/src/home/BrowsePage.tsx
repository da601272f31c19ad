import { SearchX, X } from "lucide-react";
import { useRead } from "../api/queries";
import type { SearchHit } from "../api/types";
import { adjust, change, type Place, usePlace } from "../shell/place";
import { columnMeant } from "../shell/SearchBox";
import { count, plural, sentence } from "../text/format";
import { platformLabel } from "../text/names";
import { Choice } from "../ui/Choice";
import { AssetLink, Link } from "../ui/links";
import { Owners, Page, Tags } from "../ui/parts";
import { Status } from "../ui/Status";
import { Empty, Loaded } from "../ui/states";
import { type Column, Table } from "../ui/Table";

const PAGE = 50;
const KINDS = ["table", "file", "topic", "report", "model", "bucket"];

function columnsFor(text: string): Column<SearchHit>[] {
  return [
    {
      title: "Asset",
      cell: (hit) => (
        <AssetLink
          fqn={hit.fqn}
          kind={hit.kind}
          name={hit.name}
          to={{ asset: hit.fqn, column: columnMeant(hit, text) }}
        />
      ),
    },
    {
      title: "Description",
      cell: (hit) => (
        <>
          {hit.dropped && <Status state="dropped" />}
          <span className="clamped">{hit.description}</span>
          <span className="chips">
            {hit.columns.slice(0, 6).map((column) => (
              <Link key={column} to={{ asset: hit.fqn, column }} className="chip">
                <code>{column}</code>
              </Link>
            ))}
          </span>
        </>
      ),
    },
    { title: "Owners", cell: (hit) => <Owners owners={hit.owners} /> },
    { title: "Tags", cell: (hit) => <Tags tags={hit.tags} /> },
  ];
}

export function BrowsePage() {
  const { text = "", platform, kind, group, owner, tag, ...place } = usePlace();
  const offset = Math.max(0, Number.parseInt(place.offset ?? "", 10) || 0);
  const query = useRead("search", { text, platform, kind, group, owner, tag, offset, limit: PAGE }, { keep: true });
  const platforms = Object.keys(useRead("overview", {}).data?.platforms ?? {});
  const groups = useRead("entries", {}).data?.groups.map((each) => each.id) ?? [];
  const narrow = (changes: Place) => change({ ...changes, offset: undefined });
  const turnTo = (first: number) => change({ offset: first > 0 ? `${first}` : undefined });

  return (
    <Page title="Browse">
      <h1>Browse</h1>
      <div className="filters">
        <input
          type="search"
          aria-label="Words to find"
          placeholder="Any words"
          value={text}
          onChange={(event) => adjust({ text: event.target.value, offset: undefined })}
        />
        <Choice
          label="Platform"
          value={platform}
          options={platforms}
          spell={platformLabel}
          onChange={(platform) => narrow({ platform })}
        />
        <Choice label="Kind" value={kind} options={KINDS} spell={sentence} onChange={(kind) => narrow({ kind })} />
        {(group || groups.length > 0) && (
          <Choice label="Entry group" value={group} options={groups} onChange={(group) => narrow({ group })} />
        )}
        {Object.entries({ owner, tag }).map(
          ([name, value]) =>
            value && (
              <button key={name} type="button" className="button active" onClick={() => narrow({ [name]: undefined })}>
                {sentence(name)}: {value} <X aria-label="Clear" />
              </button>
            ),
        )}
        <span className="muted end">{query.data && plural(query.data.total, "asset")}</span>
      </div>
      <Loaded query={query} what="Searching">
        {({ hits, total, truncated }) => (
          <>
            {hits.length ? (
              <Table label="Assets" rows={hits} columns={columnsFor(text)} keyOf={(hit) => hit.fqn} />
            ) : (
              <Empty icon={SearchX} title="No asset fits.">
                Try fewer words, or <Link to={{ page: "browse" }}>clear the filters</Link>.
              </Empty>
            )}
            {total > PAGE && (
              <div className="filters">
                <span className="muted end">
                  {count(offset + 1)} to {count(offset + hits.length)}
                </span>
                <button type="button" className="button" disabled={!offset} onClick={() => turnTo(offset - PAGE)}>
                  Previous
                </button>
                <button type="button" className="button" disabled={!truncated} onClick={() => turnTo(offset + PAGE)}>
                  Next
                </button>
              </div>
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}
