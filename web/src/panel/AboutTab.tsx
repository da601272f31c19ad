import type { Description, GraphNode } from "../api/types";
import { stateOf } from "../graph/scene";
import { AssetOffers } from "../mend/offers";
import { bytes, byWhom, count, every, plural, sentence } from "../text/format";
import { useJobNames } from "../text/useNames";
import { Breakable } from "../ui/Breakable";
import { AssetName, JobLink, Link, OutsideLink, RunLink } from "../ui/links";
import { Ago, Facts, Few, Section } from "../ui/parts";
import { STATES, Status } from "../ui/Status";
import { Message } from "../ui/states";
import { Dashboard } from "./Dashboard";
import { DescriptionEditor, OwnersEditor, TagsEditor } from "./editors";

type Writer = NonNullable<NonNullable<Description["operational"]["freshness"]>["writers"]>[number];

const BASES: Record<string, string> = {
  estimated: "estimated",
  "last write": "in the last write",
  part: "in one part",
};

export function AboutTab({ shown, node }: { shown: Description; node?: GraphNode }) {
  const { fqn, business, technical, operational } = shown;
  const { freshness } = operational;
  const basis = BASES[technical.rows_basis ?? ""];
  const writers = freshness?.writers ?? [];
  const job = writers[0]?.job ?? operational.runs[0]?.job;
  return (
    <>
      {node && <Trouble node={node} />}
      <Dashboard shown={shown} />
      <Section title="Business">
        <DescriptionEditor asset={fqn} description={business.description} />
        {business.notes && <p className="prose muted">{business.notes}</p>}
        <Facts
          facts={{
            Owners: <OwnersEditor asset={fqn} business={business} />,
            Tags: <TagsEditor asset={fqn} business={business} />,
            Address: business.url && <OutsideLink url={business.url} />,
            ...Object.fromEntries(
              business.entries.map((entry) => [`Entry in ${entry.group}`, <Entry key={entry.id} entry={entry} />]),
            ),
          }}
        />
      </Section>
      <Section title="Operational">
        <Facts
          facts={{
            Health: node && <Status state={stateOf(node)} />,
            "Last written": freshness?.last_written_at && <Ago at={freshness.last_written_at} />,
            Cadence: writers.length < 2 && freshness?.usual_interval_seconds && every(freshness.usual_interval_seconds),
            "Written by": writers.length > 1 ? <Writers writers={writers} /> : job && <JobLink job={job} />,
            "Manual change": operational.manual_changes[0] && (
              <>
                <Ago at={operational.manual_changes[0].at} />: {operational.manual_changes[0].text}
              </>
            ),
          }}
        />
      </Section>
      <Section title="Technical">
        <Facts
          facts={{
            Kind: sentence(shown.kind) + (technical.format ? ` (${technical.format})` : ""),
            Rows: technical.rows !== null && (
              <>
                {count(technical.rows)} <small>{basis}</small>
              </>
            ),
            Size: technical.bytes !== null && bytes(technical.bytes),
            Files: technical.files && count(technical.files),
            Columns: technical.columns.length,
            "Partitioned by": technical.partition_keys?.join(", "),
            Updated: technical.updated_at !== freshness?.last_written_at && technical.updated_at && (
              <Ago at={technical.updated_at} />
            ),
            Inside: shown.container && (
              <Link to={{ asset: shown.container }}>
                <AssetName fqn={shown.container} />
              </Link>
            ),
            Holds: shown.contents.length && plural(shown.contents.length, "asset"),
            "Full name": (
              <code>
                <Breakable text={fqn} />
              </code>
            ),
            "Other names": shown.names.length > 1 && <code className="prose">{shown.names.slice(1).join("\n")}</code>,
          }}
        />
      </Section>
      {business.history.length > 0 && (
        <Section title="Edits">
          <Few items={business.history} first={3}>
            {(edits) => (
              <ul className="entries">
                {edits.map((edit) => (
                  <li key={`${edit.at} ${edit.what}`}>
                    <span className="clamped" title={edit.what}>
                      <Message text={sentenceOf(edit.what, fqn)} />
                    </span>
                    <small>
                      <Ago at={edit.at} />
                      {byWhom(edit.by)}
                    </small>
                  </li>
                ))}
              </ul>
            )}
          </Few>
        </Section>
      )}
      <AssetOffers asset={fqn} />
    </>
  );
}

function sentenceOf(edit: string, fqn: string): string {
  const said = edit.startsWith(`${fqn}: `) ? edit.slice(fqn.length + 2) : edit;
  return said.replace(/^[a-z](?![a-z0-9_]*:\S)/, (first) => first.toUpperCase()); // but not an FQN's
}

function Writers({ writers }: { writers: Writer[] }) {
  return (
    <Few items={writers} first={4}>
      {(some) => (
        <ul className="entries">
          {some.map(({ job, last_written_at, usual_interval_seconds, late, ended }) => (
            <li key={`${job} ${last_written_at}`}>
              <div className="spread">
                {job && <JobLink job={job} />}
                {late && <Status state="late" />}
              </div>
              <small>
                <Ago at={last_written_at} />
                {usual_interval_seconds && ` · ${every(usual_interval_seconds)}`}
                {ended && " · ended"}
              </small>
            </li>
          ))}
        </ul>
      )}
    </Few>
  );
}

function Trouble({ node: { health } }: { node: GraphNode }) {
  const jobName = useJobNames([health.job]);
  if (health.state === "ok" || health.state === "unknown") return null;
  const { label, tone } = STATES[health.state];
  return (
    <p className={`note ${tone}`}>
      <strong>{label}.</strong>{" "}
      {health.state === "failed" && health.job && <Breakable text={`${jobName(health.job)}: `} />}
      <Breakable text={health.detail ?? "It gave no error message."} />{" "}
      {health.run && (
        <RunLink run={health.run} job={health.job}>
          See the run
        </RunLink>
      )}
    </p>
  );
}

function Entry({ entry }: { entry: Description["business"]["entries"][number] }) {
  return (
    <span className="two-lines wrapping">
      <Link to={{ page: "browse", group: entry.group }}>{entry.id}</Link>
      {Object.entries(entry.fields).map(([name, value]) => (
        <small key={name}>
          {name}: {`${value}`}
        </small>
      ))}
    </span>
  );
}
