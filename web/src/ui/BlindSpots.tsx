import type { Weakness } from "../api/types";
import { AssetLink, JobLink } from "./links";
import { Section } from "./parts";
import { Message } from "./states";
import { type Column, Table } from "./Table";

const COLUMNS: Column<Weakness>[] = [
  { title: "Asset", cell: ({ fqn }) => fqn && <AssetLink fqn={fqn} /> },
  { title: "Job", cell: ({ job }) => job && <JobLink job={job} /> },
  {
    title: "What is not seen",
    cell: ({ detail, hint }) => (
      <span className="two-lines wrapping">
        <span>
          <Message text={detail} />
        </span>
        <small>
          <Message text={hint} />
        </small>
      </span>
    ),
  },
];

export function BlindSpots({ spots }: { spots: Weakness[] }) {
  return spots.length ? (
    <Section title="Blind spots that could change this answer">
      <Table
        label="Blind spots"
        rows={spots}
        columns={COLUMNS}
        keyOf={(spot) => `${spot.kind} ${spot.fqn} ${spot.job} ${spot.detail}`}
      />
    </Section>
  ) : null;
}
