import { FolderOpen } from "lucide-react";
import { useRead } from "../api/queries";
import type { Overview } from "../api/types";
import { SearchBox } from "../shell/SearchBox";
import { count, plural } from "../text/format";
import { hueOf, platformLabel } from "../text/names";
import { AssetLink, Link } from "../ui/links";
import { Page, Section } from "../ui/parts";
import { Loaded } from "../ui/states";
import { Attention, RecentChanges } from "./Attention";
import { FirstEvent } from "./FirstEvent";

export function HomePage() {
  const query = useRead("overview", {});
  const held = query.data;
  if (held && !held.assets) return <FirstEvent />;
  return (
    <Page title="Headwater">
      <div className="hero">
        <h1>Where does your data come from?</h1>
        <p className="muted">
          {held ? `${plural(held.assets, "asset")} and ${plural(held.jobs, "job")}. ` : ""}
          Find one to see what feeds it, what depends on it, and why it may be wrong.
        </p>
        <SearchBox isLarge />
      </div>
      <Loaded query={query} what="Looking over the hub">
        {(overview) => (
          <div className="home">
            <div>
              <Attention overview={overview} />
              <RecentChanges isLarge={overview.assets > 2_000} />
            </div>
            <div>
              <Reports />
              <Platforms overview={overview} />
              <Groups />
            </div>
          </div>
        )}
      </Loaded>
    </Page>
  );
}

function Reports() {
  const found = useRead("search", { kind: "report", limit: 4 }).data;
  if (!found?.total) return null;
  const all = found.truncated && <Link to={{ page: "browse", kind: "report" }}>All {count(found.total)}</Link>;
  return (
    <Section title="Reports" action={all}>
      <ul className="card rows">
        {found.hits.map((hit) => (
          <li key={hit.fqn}>
            <AssetLink fqn={hit.fqn} kind={hit.kind} name={hit.name} />
          </li>
        ))}
      </ul>
    </Section>
  );
}

function Platforms({ overview }: { overview: Overview }) {
  return (
    <Section title="Platforms">
      <ul className="card tallies">
        {Object.entries(overview.platforms).map(([platform, assets]) => (
          <li key={platform}>
            <Link to={{ page: "browse", platform }}>
              <span className={`dot hue-${hueOf(platform)}`} />
              {platformLabel(platform)}
              <small>{count(assets)}</small>
            </Link>
          </li>
        ))}
      </ul>
    </Section>
  );
}

function Groups() {
  const groups = useRead("entries", {}).data?.groups;
  if (!groups?.length) return null;
  return (
    <Section title="Entry groups">
      <ul className="card tallies">
        {groups.map((group) => (
          <li key={group.id}>
            <Link to={{ page: "browse", group: group.id }} title={group.description ?? undefined}>
              <FolderOpen aria-hidden />
              {group.id}
              <small>{count(group.entries)}</small>
            </Link>
          </li>
        ))}
      </ul>
    </Section>
  );
}
