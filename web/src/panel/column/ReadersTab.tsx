import type { Answer } from "../../api/client";
import { useRead } from "../../api/queries";
import type { Affected, Description } from "../../api/types";
import { day, moment, plural } from "../../text/format";
import { isOfBiTool } from "../../text/names";
import { AssetLink, AssetName, JobLink, Link } from "../../ui/links";
import { Few, Section } from "../../ui/parts";
import { Loaded } from "../../ui/states";

type Usage = NonNullable<Description["operational"]["usage"]>;

export function ReadersTab({ shown, column, at }: { shown: Description; column: string; at?: string }) {
  const { usage } = shown.operational;
  const impact = useRead("impact", { asset: shown.fqn, column, at });
  return (
    <>
      <Section title="People and services">
        {usage && at && <p className="note">These are the latest reads, whatever the time being viewed.</p>}
        {usage && <Queries usage={usage} />}
        {!usage && isOfBiTool(shown.fqn) && (
          <p className="muted">The hub isn't told who looks at a BI tool's assets.</p>
        )}
        {!usage && !isOfBiTool(shown.fqn) && (
          <p className="muted">
            The hub has no query history for this asset, so it can't tell who queries it. Give it your warehouse's with{" "}
            <code>headwater ingest</code> or <code>headwater pull</code>.
          </p>
        )}
      </Section>
      <Loaded query={impact} what="Following it downstream">
        {(found) => <Downstream impact={found} column={column} />}
      </Loaded>
    </>
  );
}

function Queries({ usage: { reads, readers, since, until, days, possible_reads } }: { usage: Usage }) {
  return (
    <>
      <p className="muted">
        {reads ? plural(reads, "read") : "No read of it was seen"} in the query history{" "}
        {day(since) === day(until)
          ? `of ${day(since)}`
          : `from ${day(since)} to ${day(until)}, which covers ${plural(days, "day")}`}
        . {!reads && "A read through a view, a procedure or a statement that was cut off may not show."}
      </p>
      {Boolean(possible_reads) && (
        <p className="note warn">
          {plural(possible_reads ?? 0, "statement")} read its table without showing which columns, and may have read it.
        </p>
      )}
      <Few items={readers} first={8}>
        {(some) => (
          <ul className="entries">
            {some.map(({ user, via, reads, last_read_at }) => (
              <li key={`${user} ${via}`}>
                <div className="spread">
                  <span>{user ?? "An unnamed user"}</span>
                  <small className="end number">{plural(reads, "read")}</small>
                </div>
                <small>
                  {via && `through ${via} · `}last on {moment(last_read_at)}
                </small>
              </li>
            ))}
          </ul>
        )}
      </Few>
    </>
  );
}

function Downstream({
  impact: { root, assets, jobs, blind_spots },
  column,
}: {
  impact: Answer<"impact">;
  column: string;
}) {
  const readers = [
    ...assets.flatMap(({ depth, job, fqn, possibly }) =>
      depth === 1 && job && !isOfBiTool(fqn) ? [{ job, outputs: [fqn], possibly }] : [],
    ),
    ...jobs.flatMap(({ fqn, job, outputs, effect }) =>
      fqn === root && !outputs.some(isOfBiTool) ? [{ job, outputs, possibly: effect === "possibly" }] : [],
    ),
  ];
  const ofKind = (kind: string) => assets.filter((each) => each.kind === kind);
  return (
    <>
      <Section title="Jobs">
        {!readers.length && <p className="muted">No job that the hub knows of.</p>}
        <Few items={[...Map.groupBy(readers, (each) => each.job)]} first={8}>
          {(some) => (
            <ul className="entries">
              {some.map(([job, own]) => (
                <li key={job}>
                  <div className="spread">
                    <JobLink job={job} />
                    {own.every((each) => each.possibly) && <Possibly />}
                  </div>
                  {[...new Set(own.flatMap((each) => each.outputs))].slice(0, 3).map((fqn) => (
                    <small key={fqn}>
                      writes <AssetName fqn={fqn} />
                    </small>
                  ))}
                </li>
              ))}
            </ul>
          )}
        </Few>
      </Section>
      <Reached title="Dashboards and reports" assets={ofKind("report")} />
      <Reached title="Charts" assets={ofKind("chart")} />
      <p className="section">
        {blind_spots.length > 0 && `${plural(blind_spots.length, "blind spot")} could hide other readers. `}
        <Link to={{ asset: root, column, view: "impact" }}>Impact lists all that it reaches.</Link>
      </p>
    </>
  );
}

function Reached({ title, assets }: { title: string; assets: Affected[] }) {
  return (
    <Section title={title}>
      {!assets.length && <p className="muted">None that the hub knows of.</p>}
      <Few items={assets} first={8}>
        {(some) => (
          <ul className="entries">
            {some.map(({ fqn, kind, name, possibly }) => (
              <li key={fqn}>
                <div className="spread">
                  <AssetLink fqn={fqn} kind={kind} name={name} />
                  {possibly && <Possibly />}
                </div>
              </li>
            ))}
          </ul>
        )}
      </Few>
    </Section>
  );
}

function Possibly() {
  return (
    <span className="chip end" title="A step on the way has no column lineage">
      possibly
    </span>
  );
}
