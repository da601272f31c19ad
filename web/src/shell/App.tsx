import { AssetPage } from "../asset/AssetPage";
import { BrowsePage } from "../home/BrowsePage";
import { GapsPage } from "../home/GapsPage";
import { HomePage } from "../home/HomePage";
import { RejectedPage } from "../home/RejectedPage";
import { JobPage } from "../jobs/JobPage";
import { RunPage } from "../jobs/RunPage";
import { Boundary } from "./Boundary";
import { hrefOf, type Place, usePlace } from "./place";
import { TopBar } from "./TopBar";

function pageAt(place: Place) {
  if (place.asset) return <AssetPage key={place.asset} asset={place.asset} />;
  if (place.run) return <RunPage key={place.run} run={place.run} job={place.job} />;
  if (place.job) return <JobPage key={place.job} job={place.job} />;
  if (place.page === "browse") return <BrowsePage />;
  if (place.page === "gaps") return <GapsPage />;
  if (place.page === "rejected") return <RejectedPage />;
  return <HomePage />;
}

export function App() {
  const place = usePlace();
  const page = pageAt(place);
  return (
    <>
      <TopBar hasSearch={page.type !== HomePage} />
      <main>
        <Boundary address={hrefOf(place)}>{page}</Boundary>
      </main>
    </>
  );
}
