import { CornerDownRight } from "lucide-react";
import { useRead } from "../api/queries";
import type { Description, InheritedTag } from "../api/types";
import { isAlike } from "../text/lists";
import { useNames } from "../text/useNames";
import { AssetName, Link } from "../ui/links";
import type { Subject } from "./Editable";

const NAMED = 5;

/** The hub lists a column's own tags first, and then the inherited ones. */
export function ownTags(tags: string[], inherited: InheritedTag[]): string[] {
  return tags.slice(0, tags.length - inherited.length);
}

function InheritedChip({ tag }: { tag: string }) {
  return (
    <span className="chip inherited" title="Inherited from a column upstream">
      <CornerDownRight role="img" aria-label="inherited" />
      {tag}
    </span>
  );
}

/** For a row of a list of columns. */
export function ColumnTags({ meaning }: { meaning?: Description["business"]["columns"][number] }) {
  if (!meaning?.tags.length) return null;
  return (
    <span className="chips">
      {ownTags(meaning.tags, meaning.inherited).map((tag) => (
        <span key={tag} className="chip">
          {tag}
        </span>
      ))}
      {meaning.inherited.map(({ tag }) => (
        <InheritedChip key={tag} tag={tag} />
      ))}
    </span>
  );
}

export function InheritedTags({ inherited }: { inherited: InheritedTag[] }) {
  return inherited.map(
    ({ tag, path: [origin] }) =>
      origin && (
        <div key={tag} className="inheritance">
          <InheritedChip tag={tag} />{" "}
          <small>
            Inherited from{" "}
            <Link to={{ asset: origin.fqn, column: origin.column }}>
              <AssetName {...origin} />
            </Link>
          </small>
        </div>
      ),
  );
}

/** Clearing a tag stops it at a column, or at all of an asset's columns, whoever gave it. */
export function ClearingWarning({
  asset,
  column,
  tag,
  inherited,
}: Subject & { tag: string; inherited: InheritedTag[] }) {
  const isIt = (other: string) => isAlike(other, tag) || isAlike(other.split("=")[0] ?? "", tag);
  const origin = inherited.find((each) => isIt(each.tag))?.path[0];
  const matters = Boolean(column || origin);
  const hits = useRead("search", matters ? { tag, limit: 200 } : null).data?.hits ?? [];
  const isHere = (step: InheritedTag["path"][number], index: number) =>
    step.fqn === asset && (column ? isAlike(step.column, column) : index > 0);
  const losing = hits
    .flatMap((hit) => hit.inherited)
    .filter(({ path }) => path.slice(0, -1).some(isHere))
    .flatMap(({ path }) => path.at(-1) ?? []);
  const named = losing.slice(0, NAMED);
  const name = useNames([origin, ...named]);
  if (!matters) return null;
  return (
    <p role="alert" className="note warn">
      <strong>{tag}</strong>
      {origin && ` is inherited from ${name(origin.fqn, origin.column)}. Clearing it here`}
      {!origin && ": removing it here"} also takes it off {column ? "" : "this asset's columns, and "}
      the columns downstream that get it only this way.
      {named.length > 0 && ` From here it reaches ${named.map((each) => name(each.fqn, each.column)).join(", ")}`}
      {named.length > 0 && (losing.length > NAMED ? " and more." : ".")}
    </p>
  );
}
