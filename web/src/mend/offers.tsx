/** The buttons that start a mend. */

import { GitMerge, Trash2, Waypoints } from "lucide-react";
import { useMayEdit } from "../api/queries";
import type { Weakness } from "../api/types";
import { change, NOW } from "../shell/place";
import { Section } from "../ui/parts";
import { type Task, task } from "./task";
import { useEditable, useIsPast } from "./useMend";

const OFFERS = {
  merge: { icon: GitMerge, label: "Merge…" },
  links: { icon: Waypoints, label: "Mend links…" },
  delete: { icon: Trash2, label: "Delete…" },
};
const OF_LINKS: Weakness["kind"][] = [
  "no_column_lineage",
  "partial_column_lineage",
  "doubtful_columns",
  "unresolved_columns",
  "hidden_edge",
  "assumed_edges",
];

function Offer(given: Task) {
  const { icon: Icon, label } = OFFERS[given.kind];
  return (
    <button type="button" className="button" onClick={() => task.set(given)}>
      <Icon aria-hidden /> {label}
    </button>
  );
}

export function GapOffers({ gap: { kind, fqn, hint } }: { gap: Weakness }) {
  if (!useEditable() || !fqn) return null;
  return (
    <span className="offers">
      {kind === "possible_duplicate" && <Offer kind="merge" asset={fqn} hint={hint} />}
      {OF_LINKS.includes(kind) && <Offer kind="links" asset={fqn} />}
      <Offer kind="delete" asset={fqn} />
    </span>
  );
}

export function AssetOffers({ asset }: { asset: string }) {
  if (!useEditable()) return <OnlyToday />;
  return (
    <Section title="A duplicate, or junk?">
      <span className="offers">
        <Offer kind="merge" asset={asset} />
        <Offer kind="delete" asset={asset} />
      </span>
    </Section>
  );
}

/** Tells an editor why a view of the past offers no edit. */
export function OnlyToday() {
  const isPast = useIsPast();
  if (!useMayEdit() || !isPast) return null;
  return (
    <p className="note">
      Nothing is edited while you view the past.{" "}
      <button type="button" className="text-button" onClick={() => change(NOW)}>
        Edit today's
      </button>
    </p>
  );
}
