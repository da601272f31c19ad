import { CircleCheck, Download } from "lucide-react";
import { useMemo } from "react";
import type { Answer } from "../api/client";
import { useRead } from "../api/queries";
import type { Affected } from "../api/types";
import { change, UNFILTERED, usePlace, useTime } from "../shell/place";
import { count, plural, sentence } from "../text/format";
import { nameOf, ownerName, platformLabel, titleOf } from "../text/names";
import { useNames } from "../text/useNames";
import { BlindSpots } from "../ui/BlindSpots";
import { Breakable } from "../ui/Breakable";
import { Choice } from "../ui/Choice";
import { csv, download } from "../ui/download";
import { AssetLink, AssetName, JobLink } from "../ui/links";
import { Ago, Owners, Section } from "../ui/parts";
import { Empty, Loaded } from "../ui/states";
import { type Column, sorted, Table } from "../ui/Table";
import { TextFilter } from "../ui/TextFilter";
import { TimeMenu } from "./TimeMenu";
import { TimeNotice } from "./TimeNotice";
import "../styles/impact.css";

type AffectedJob = NonNullable<Answer<"impact">["jobs"]>[number];

const OUTCOMES = { fails: "Job would fail", changes: "Values would change", possibly: "Not known" };

function effect({ columns, indirect, possibly }: Affected): string {
  const ways = [columns.join(", "), indirect && "its rows or their order", possibly && "possibly: columns unknown"];
  return ways.filter(Boolean).join("; ");
}

const outcome = (each: Affected | AffectedJob) => OUTCOMES[each.effect];

const through = (each: Affected) => (each.depth > 1 ? (each.path.at(-2) ?? "") : "");

const COLUMNS: Column<Affected>[] = [
  {
    title: "Asset",
    cell: (each) => <AssetLink fqn={each.fqn} kind={each.kind} name={each.name} />,
    value: (each) => nameOf(each.fqn, each.name).title,
  },
  { title: "Kind", cell: (each) => sentence(each.kind), value: (each) => each.kind },
  { title: "Affects", cell: effect, value: effect },
  { title: "Without it", cell: outcome, value: outcome },
  { title: "Owners", cell: (each) => <Owners owners={each.owners} />, value: (each) => each.owners.join() },
  {
    title: "Reached through",
    cell: (each) => (
      <span title={each.path.join(" → ")}>{through(each) ? <AssetName fqn={through(each)} /> : "Directly"}</span>
    ),
    value: (each) => through(each) && titleOf(through(each)),
  },
  {
    title: "Last written",
    cell: (each) => (each.last_run ? <Ago at={each.last_run.at} /> : <span className="muted">None on record</span>),
    value: (each) => each.last_run?.at ?? "",
  },
  { title: "Steps", cell: (each) => each.depth, value: (each) => each.depth, isNumber: true },
];

const JOB_COLUMNS: Column<AffectedJob>[] = [
  { title: "Job", cell: (each) => <JobLink job={each.job} /> },
  { title: "Reads", cell: (each) => <AssetLink fqn={each.fqn} /> },
  { title: "How", cell: (each) => sentence(each.how) },
  { title: "Without it", cell: outcome },
  { title: "Owners", cell: (each) => <Owners owners={each.owners} /> },
];

function asCsv(rows: Affected[]): Blob {
  return csv([
    ["fqn", "kind", "depth", "owners", "affects", "job", "last_written", "url", "path", "effect"],
    ...rows.map((each) => [
      ...[each.fqn, each.kind, each.depth, each.owners.join("; "), effect(each)],
      ...[each.job ?? "", each.last_run?.at ?? "", each.url ?? "", each.path.join(" → "), each.effect],
    ]),
  ]);
}

export function ImpactView({ asset }: { asset: string }) {
  const { column } = usePlace();
  const { at } = useTime();
  return (
    <>
      <div className="toolbar">
        <TimeMenu />
      </div>
      <TimeNotice />
      <div className="scroller">
        <div className="page wide impact">
          <Loaded query={useRead("impact", { asset, column, at })} what="Following everything downstream">
            {(impact) => <Impact impact={impact} />}
          </Loaded>
          {at && (
            <p className="note">
              The links, code, owners and runs are of that time. A job that wrote nothing is listed only if it still
              reads these assets today.
            </p>
          )}
        </div>
      </div>
    </>
  );
}

const searchable = (...texts: (string | null | undefined)[]) => texts.join("\n").toLowerCase();

/** A test of whether a searchable text holds every word of the filter. */
function fitting(filter = "") {
  const words = filter.toLowerCase().split(/\s+/);
  return (text: string) => words.every((word) => text.includes(word));
}

function indexed(asset: Affected) {
  const { platform, title } = nameOf(asset.fqn);
  const { fqn, name, kind, job, owners, columns } = asset;
  return { asset, platform, text: searchable(fqn, name, title, kind, job, ...owners, ...columns) };
}

function Impact({ impact }: { impact: Answer<"impact"> }) {
  const { root, column, assets, stale, blind_spots, at } = impact;
  const { text } = usePlace();
  const name = useNames([root, ...stale]);
  const subject = name(root, column);
  const tense = at ? "was" : "is";
  const listed = new Set(assets.filter((each) => each.effect === "fails").map((each) => each.job));
  const jobs = impact.jobs.filter((each) => !listed.has(each.job));
  const fits = fitting(assets.length ? text : "");
  const shownJobs = jobs.filter((each) => fits(searchable(each.job, each.fqn, ...each.owners)));
  if (!assets.length && !jobs.length && !blind_spots.length) {
    return <Empty icon={CircleCheck} title={`Nothing ${tense} known to depend on ${subject}.`} />;
  }
  return (
    <>
      {assets.length ? (
        <Assets impact={impact} subject={subject} />
      ) : (
        <h2 className="headline">
          No asset {tense} known to depend on <Breakable text={subject} />
        </h2>
      )}
      {shownJobs.length > 0 && (
        <Section title="Other jobs that use it">
          <Table label="Affected jobs" rows={shownJobs} columns={JOB_COLUMNS} keyOf={(each) => each.job} />
        </Section>
      )}
      {stale.length > 0 && (
        <Section title="Would go stale while an upstream job fails">
          <p>{stale.map((fqn) => name(fqn)).join(", ")}</p>
        </Section>
      )}
      <BlindSpots spots={blind_spots} />
    </>
  );
}

function Assets({ impact: { column, assets, owners, at }, subject }: { impact: Answer<"impact">; subject: string }) {
  const { owner, platform, sort, text } = usePlace();
  const index = useMemo(() => assets.map(indexed), [assets]);
  const fits = fitting(text);
  const rows = index
    .filter((each) => (!platform || each.platform === platform) && fits(each.text))
    .map((each) => each.asset)
    .filter((each) => !owner || each.owners.includes(owner));
  const kinds = [...Map.groupBy(assets, (each) => each.kind)].map(([kind, own]) => plural(own.length, kind));
  const unowned = assets.filter((each) => !each.owners.length).length;
  return (
    <>
      <h2 className="headline">
        A change to <Breakable text={subject} /> {at ? "would have reached" : "reaches"}{" "}
        {plural(assets.length, "asset")}
      </h2>
      <p className="lead">
        {new Intl.ListFormat("en-GB").format(kinds)},{" "}
        {owners.length ? `with ${plural(owners.length, "owner")} to tell.` : "none with an owner."}
        {unowned > 0 && owners.length > 0 && ` ${plural(unowned, "asset")} ${unowned === 1 ? "has" : "have"} no owner.`}
      </p>
      <div className="filters">
        <TextFilter label="Find among them" placeholder="Find by name, owner, job or column" />
        <Choice
          label="Owner"
          value={owner}
          options={owners}
          spell={ownerName}
          onChange={(owner) => change({ owner })}
        />
        <Choice
          label="Platform"
          value={platform}
          options={index.map((each) => each.platform)}
          spell={platformLabel}
          onChange={(platform) => change({ platform })}
        />
        <button
          type="button"
          className="button end"
          onClick={() =>
            download(asCsv(sorted(rows, COLUMNS, sort)), `${subject}-impact${at ? `-${at.slice(0, 10)}` : ""}.csv`)
          }
        >
          <Download aria-hidden /> Download {plural(rows.length, "row")} as CSV
        </button>
      </div>
      {rows.length < assets.length && (
        <p role="status" className="lead">
          {count(rows.length)} of {plural(assets.length, "asset")} {rows.length === 1 ? "fits" : "fit"}.{" "}
          <button type="button" className="text-button" onClick={() => change({ ...UNFILTERED, text: undefined })}>
            Show all
          </button>
        </p>
      )}
      {rows.length > 0 && (
        <Table
          label="Affected assets"
          rows={rows}
          columns={COLUMNS.filter(({ title }) => column || !["Affects", "Without it"].includes(title))}
          keyOf={(each) => each.fqn}
        />
      )}
    </>
  );
}
