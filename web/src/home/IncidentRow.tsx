import { RefreshCw } from "lucide-react";
import { useMayEdit } from "../api/queries";
import type { Incident, MutedAsset } from "../api/types";
import { byWhom, moment, plural } from "../text/format";
import { AssetLink, AssetName, Link, RunLink } from "../ui/links";
import { Ago, Few, Owners } from "../ui/parts";
import { Status } from "../ui/Status";
import { Message } from "../ui/states";
import { Acknowledge, Mute, Unmute } from "./responses";

type Symptom = Incident["symptoms"][number];

const REASONS: Record<Incident["reason"], { state: string; label: string }> = {
  failed_run: { state: "failed", label: "Failed" },
  hung_run: { state: "late", label: "Run hangs" },
  late: { state: "late", label: "Late" },
  failed_assertion: { state: "test_failed", label: "Test failed" },
  value_change: { state: "test_failed", label: "Odd values" },
  row_count: { state: "test_failed", label: "Odd row count" },
  failed_sync: { state: "failed", label: "Sync failed" },
  late_sync: { state: "late", label: "Sync overdue" },
};

type Props = { incident: Incident; mute?: MutedAsset; isLinked: boolean };

export function IncidentRow({ incident, mute, isLinked }: Props) {
  const { id, cause, reason, acknowledged, resolved_at, symptoms } = incident;
  const mayRespond = useMayEdit() && !resolved_at;
  const isOfSource = reason.endsWith("_sync");
  const own = symptoms.filter((each) => each.fqn === cause);
  const ran = own.find((each) => each.run);
  const column = own.find((each) => each.reason === "value_change")?.column ?? undefined;
  return (
    <li className={isLinked ? "incident linked" : "incident"} aria-current={isLinked || undefined}>
      <div className="spread">
        {isOfSource ? <SourceLabel cause={cause} /> : <AssetLink fqn={cause} />}
        <span className="end" />
        {resolved_at ? <Status state="ok" label="Resolved" /> : <Status {...REASONS[reason]} />}
      </div>
      <Few items={[...new Set([incident.detail, ...own.map((each) => each.detail)])]} first={2}>
        {(details) =>
          details.map((detail) => (
            <p key={detail} className={ran ? "clamped" : undefined} title={ran && detail}>
              <Message text={detail} />
            </p>
          ))
        }
      </Few>
      <small>
        {!isOfSource && (
          <>
            Began <Ago at={incident.since} /> ·{" "}
          </>
        )}
        {incident.owners.length > 0 && "Owned by "}
        <Owners owners={incident.owners} /> · Incident <code>{id}</code>
      </small>
      {!isOfSource && !resolved_at && <HeldUp incident={incident} />}
      {acknowledged && (
        <p className="note info">
          <strong>Acknowledged</strong>
          {byWhom(acknowledged.by)} <Ago at={acknowledged.at} />
          {acknowledged.note && `: ${acknowledged.note}`}
        </p>
      )}
      {mute && (
        <p className="note">
          <strong>Muted</strong>
          {byWhom(mute.by)}, {mute.until ? `until ${moment(mute.until)}` : "with no end"}
        </p>
      )}
      {resolved_at && (
        <p className="note good">
          Resolved <Ago at={resolved_at} />. {incident.resolution}
        </p>
      )}
      <div className="actions">
        {ran?.run && (
          <RunLink run={ran.run} job={ran.job}>
            See the run
          </RunLink>
        )}
        {!isOfSource && <Link to={{ asset: cause, column, view: "why" }}>Why</Link>}
        {!isOfSource && <Link to={{ asset: cause, column, view: "impact" }}>Impact</Link>}
        {mayRespond && (
          <span className="spread end">
            {!isOfSource && (mute ? <Unmute asset={cause} /> : <Mute asset={cause} />)}
            {!acknowledged && <Acknowledge incident={id} />}
          </span>
        )}
      </div>
    </li>
  );
}

function SourceLabel({ cause }: { cause: string }) {
  return (
    <>
      <span className="asset-icon hue-6">
        <RefreshCw aria-hidden />
      </span>
      <span className="two-lines wrapping">
        <strong>{cause}</strong>
        <small>Source</small>
      </span>
    </>
  );
}

/** The reports that it reaches, and then the other assets whose symptoms it explains. */
function HeldUp({ incident: { cause, reports, symptoms } }: { incident: Incident }) {
  const troubles = new Map<string, Symptom>(symptoms.toReversed().map((each) => [each.fqn, each]));
  const reached = new Map(reports.filter(({ fqn }) => fqn !== cause).map((each) => [each.fqn, each]));
  const others = [...new Set(symptoms.map(({ fqn }) => fqn))].filter((fqn) => fqn !== cause && !reached.has(fqn));
  if (!reached.size && !others.length) return <small>No report is known to depend on it.</small>;
  const counts = [
    reached.size && plural(reached.size, "report"),
    others.length && plural(others.length, "other asset"),
  ];
  return (
    <div className="held-up">
      <small>Holds up {counts.filter(Boolean).join(" and ")}</small>
      <Few items={[...reached.keys(), ...others]} first={3}>
        {(shown) => (
          <ul>
            {shown.map((fqn) => {
              const [report, trouble] = [reached.get(fqn), troubles.get(fqn)];
              return (
                <li key={fqn}>
                  <Link to={{ asset: fqn, view: "why" }} title={trouble?.detail ?? fqn}>
                    <AssetName fqn={fqn} />
                  </Link>
                  {trouble && <Status {...REASONS[trouble.reason]} />}
                  {report && (
                    <small>
                      <Owners owners={report.owners} />
                      {report.reads ? ` · ${plural(report.reads, "read")} in 30 days` : ""}
                    </small>
                  )}
                  {trouble?.run && trouble.reason !== "late" && (
                    <small>
                      <RunLink run={trouble.run} job={trouble.job}>
                        {trouble.reason === "failed_assertion" ? "See the test" : "See the run"}
                      </RunLink>
                    </small>
                  )}
                  {trouble && trouble.reason !== "late" && (
                    <small className="clamped" title={trouble.detail}>
                      <Message text={trouble.detail} />
                    </small>
                  )}
                </li>
              );
            })}
          </ul>
        )}
      </Few>
    </div>
  );
}
