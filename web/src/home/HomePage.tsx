import { FolderOpen } from "lucide-react";
import type { ReactNode } from "react";
import { useRead } from "../api/queries";
import type { Overview } from "../api/types";
import { SearchBox } from "../shell/SearchBox";
import { count, plural } from "../text/format";
import { hueOf, platformLabel } from "../text/names";
import { AssetLink, Link } from "../ui/links";
import { Page, Section } from "../ui/parts";
import { Loaded, Loading } from "../ui/states";
import { ChangesByHand, RecentChanges } from "./Changes";
import { FirstEvent, WaysToSend } from "./FirstEvent";
import { Incidents } from "./Incidents";
import { Sources } from "./Sources";
import { useNews } from "./useNews";

export function HomePage() {
  const { position, sources } = useNews();
  return (
    <Loaded query={position} what="Opening the hub" isPage>
      {(last) => {
        if (last || sources.data?.length) return <Home sources={<Sources query={sources} />} />;
        return sources.isPending ? <Loading what="Opening the hub" /> : <FirstEvent />;
      }}
    </Loaded>
  );
}

/** Each part asks for itself, so one that is slow or fails doesn't hold up the others. */
function Home({ sources }: { sources: ReactNode }) {
  const query = useRead("overview", {});
  const held = query.data;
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
      {held && !held.assets && held.jobs > 0 && (
        <p className="note warn">
          Events have arrived, but they name no dataset, so there is no lineage yet. Check that the producer reports its
          inputs and outputs.
        </p>
      )}
      <div className="home">
        <div>
          <Incidents />
          <Loaded query={query} what="Looking over the hub">
            {(overview) =>
              overview.assets ? (
                <>
                  <ChangesByHand overview={overview} />
                  <RecentChanges isLarge={overview.assets > 2_000} />
                </>
              ) : (
                <WaysToSend />
              )
            }
          </Loaded>
        </div>
        <div>
          {sources}
          <Reports />
          {held && held.assets > 0 && <Platforms overview={held} />}
          <Groups />
        </div>
      </div>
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
