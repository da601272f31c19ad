import { CircleAlert, SearchCheck } from "lucide-react";
import { useRead } from "../api/queries";
import type { Incident, StatusReport } from "../api/types";
import { usePlace } from "../shell/place";
import { moment, plural } from "../text/format";
import { AssetLink } from "../ui/links";
import { Ago, Few, Section } from "../ui/parts";
import { Empty, Loading, Refusal } from "../ui/states";
import { IncidentRow } from "./IncidentRow";

export function Incidents() {
  const { data: status, error, isFetching, refetch } = useRead("status", {});
  const checked = status && !error && (
    <small>
      {status.incidents.length > 0 && `${plural(status.incidents.length, "incident")} · `}
      Checked <Ago at={status.at} />
    </small>
  );
  return (
    <Section title="Open incidents" action={checked}>
      {error && (
        <div className="card failure unknown">
          <Empty icon={CircleAlert} title="The check failed, so what is wrong now is not known.">
            <Refusal error={error} />
            <button type="button" className="button" disabled={isFetching} onClick={() => refetch()}>
              Check again
            </button>
          </Empty>
        </div>
      )}
      {error && status && status.incidents.length > 0 && (
        <p className="note warn">These were open at the last check that worked, on {moment(status.at)}.</p>
      )}
      {status && (!error || status.incidents.length > 0) && <Findings status={status} />}
      {!status && !error && (
        <div className="card">
          <Loading what="Checking every asset" />
        </div>
      )}
    </Section>
  );
}

function Findings({ status }: { status: StatusReport }) {
  const { incidents, muted, resolved, examined } = status;
  // An alert links to its incident, which may have been muted, resolved or joined to another since.
  const id = usePlace().incident;
  const linked = id && [...incidents, ...muted, ...resolved].find((each) => [each.id, ...each.absorbed].includes(id));
  const list = (some: Incident[]) => (
    <Few items={some} first={5}>
      {(shown) => (
        <ul className="card incidents">
          {shown.map((each) => (
            <IncidentRow
              key={each.id}
              incident={each}
              mute={muted.includes(each) ? status.mutes.find(({ fqn }) => fqn === each.cause) : undefined}
              isLinked={each === linked}
            />
          ))}
        </ul>
      )}
    </Few>
  );
  const folded = (title: string, some: Incident[]) =>
    some.length > 0 && (
      <details className="aside">
        <summary>
          {title} ({some.length})
        </summary>
        {list(some)}
      </details>
    );
  return (
    <>
      {id && !linked && <p className="note">The incident {id} is not open, and was not resolved in the last week.</p>}
      {list(linked ? [linked, ...incidents.filter((each) => each !== linked)] : incidents)}
      {!incidents.length && (
        <p className="card calm">
          <SearchCheck aria-hidden />
          No incident was found among {plural(examined, "asset")}
          {muted.length > 0 && `, except ${muted.length} muted`}. Some things could not be checked.
        </p>
      )}
      <Unchecked status={status} />
      {folded("Muted", muted)}
      {folded("Resolved in the last week", resolved)}
    </>
  );
}

function Unchecked({ status: { unchecked, blind_spots, incidents } }: { status: StatusReport }) {
  const assets = new Set(unchecked.flatMap((each) => each.assets)).size;
  return (
    <details className="aside" open={!incidents.length}>
      <summary>Not checked{assets > 0 && `: ${plural(assets, "asset")}, in whole or in part`}</summary>
      <div className="card unchecked">
        {unchecked.map(({ what, assets }) => (
          <details key={what}>
            <summary>
              <strong>{plural(assets.length, "asset")}:</strong> {what}
            </summary>
            <Few items={assets} first={6}>
              {(shown) => (
                <div className="assets">
                  {shown.map((fqn) => (
                    <AssetLink key={fqn} fqn={fqn} />
                  ))}
                </div>
              )}
            </Few>
          </details>
        ))}
        {blind_spots.length > 0 && <p>What a failed or overdue source would have reported is not seen.</p>}
        <p>A job that has never named an output is not checked.</p>
      </div>
    </details>
  );
}
