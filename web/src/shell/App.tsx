import { useQuery } from "@tanstack/react-query";
import { useRef } from "react";
import { HubError, isSignedOut } from "../api/client";
import { identity } from "../api/queries";
import { savedToken } from "../api/token";
import { AssetPage } from "../asset/AssetPage";
import { BrowsePage } from "../home/BrowsePage";
import { GapsPage } from "../home/GapsPage";
import { HomePage } from "../home/HomePage";
import { RejectedPage } from "../home/RejectedPage";
import { JobPage } from "../jobs/JobPage";
import { RunPage } from "../jobs/RunPage";
import { Mending } from "../mend/Mending";
import { Loaded } from "../ui/states";
import { Boundary } from "./Boundary";
import { hrefOf, type Place, usePlace } from "./place";
import { SignIn } from "./SignIn";
import { Timed } from "./Timed";
import { TopBar } from "./TopBar";

/** An OIDC token can be genuine and have lost its role. */
function isRefused(error: Error | null): boolean {
  const hasNoRole = error instanceof HubError && error.problem.kind === "ForbiddenError" && savedToken() !== null;
  return hasNoRole || isSignedOut(error);
}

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
  const caller = useQuery(identity);
  // Asking again clears the error for a moment, and must not clear a half-filled form with it.
  const refusal = useRef<Error | null>(null);
  if (!caller.isFetching) refusal.current = isRefused(caller.error) ? caller.error : null;
  const isOut = refusal.current !== null || caller.data?.role === "producer";
  const page = pageAt(place);
  return (
    <>
      <TopBar isBare={isOut || !caller.data} hasSearch={page.type !== HomePage} />
      <main>
        {isOut ? (
          <SignIn reason={savedToken() ? refusal.current : null} />
        ) : (
          <Loaded query={caller} what="Opening the hub" isPage>
            {() => (
              <Boundary address={hrefOf(place)}>
                <Timed>{page}</Timed>
              </Boundary>
            )}
          </Loaded>
        )}
      </main>
      {!isOut && <Mending />}
    </>
  );
}
