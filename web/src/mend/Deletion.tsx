import { useQuery } from "@tanstack/react-query";
import { edit } from "../api/client";
import { useRead } from "../api/queries";
import { go, usePlace } from "../shell/place";
import { plural } from "../text/format";
import { useNames } from "../text/useNames";
import { AssetLabel } from "../ui/links";
import { Few } from "../ui/parts";
import { Loaded } from "../ui/states";
import { Confirm } from "./Confirm";
import { closeTask } from "./task";
import { making, undoing } from "./useMend";

export function Deletion({ asset }: { asset: string }) {
  const place = usePlace();
  const name = useNames([asset]);
  const root = useRead("lookup", place.asset ? { asset: place.asset } : null).data;
  const plan = useQuery({
    queryKey: ["delete", asset],
    queryFn: () => edit("delete", { asset, dry_run: true }),
    gcTime: 0,
  });

  function after() {
    closeTask();
    // The address may name the asset in several ways, and none would be found.
    if (place.asset) go(root === asset ? { page: "gaps", tab: "corrections" } : { asset: place.asset });
  }

  const change = { kind: "deletion", name: asset } as const;
  return (
    <Loaded query={plan} what="Seeing what would go">
      {({ names, sources, readers }) => (
        <div className="fields">
          <p>
            It leaves the graph at every time, search, Gaps and exports
            {names.length > 1 && `, under all its ${names.length} names`}. Its data is not touched.{" "}
            {sources.length + readers.length
              ? `${plural(sources.length + readers.length, "link")} will go with it, and any path through it is cut.`
              : "It has no links."}
          </p>
          <Assets title="Made from" assets={sources} />
          <Assets title="Feeds" assets={readers} />
          <small>You can undo this now, or later under Corrections. A new run that names it also brings it back.</small>
          <Confirm
            label="Delete it"
            isDanger
            mend={{ step: making(change), undo: [undoing(change)], done: `Deleted ${name(asset)}.`, after }}
            onCancel={closeTask}
          />
        </div>
      )}
    </Loaded>
  );
}

function Assets({ title, assets }: { title: string; assets: string[] }) {
  if (!assets.length) return null;
  return (
    <div>
      <h3>{title}</h3>
      <Few items={assets} first={4}>
        {(some) => (
          <ul className="entries">
            {some.map((fqn) => (
              <li key={fqn}>
                <span className="asset-link">
                  <AssetLabel fqn={fqn} />
                </span>
              </li>
            ))}
          </ul>
        )}
      </Few>
    </div>
  );
}
