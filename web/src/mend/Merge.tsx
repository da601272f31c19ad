import { ArrowLeftRight } from "lucide-react";
import { useState } from "react";
import { useRead } from "../api/queries";
import type { TwinGroup } from "../api/types";
import { plural } from "../text/format";
import { unquoted } from "../text/names";
import { AssetPicker } from "../ui/AssetPicker";
import { Few } from "../ui/parts";
import { Failure, Loaded, Loading } from "../ui/states";
import { Confirm } from "./Confirm";
import { FullName } from "./FullName";
import { closeTask } from "./task";
import { making, undoing } from "./useMend";

type Pair = readonly [string, string];

export function MergeWith({ asset }: { asset: string }) {
  const [other, setOther] = useState<string>();
  return (
    <div className={other ? "fields" : "fields picking"}>
      <p>Which asset is the same as this one?</p>
      <AssetPicker label="The same asset" placeholder="Find an asset" isStrict onPick={setOther} />
      {other && <Plan key={other} pair={[asset, other]} />}
    </div>
  );
}

export function Twins({ hint }: { hint: string }) {
  return (
    <Loaded query={useRead("twins", {})} what="Finding its twins">
      {(groups) => {
        const group = groups.find(({ command }) => hint.endsWith(command));
        return group ? <Group group={group} /> : <p>These are no longer thought to be twins.</p>;
      }}
    </Loaded>
  );
}

function Group({ group: { name, shown, pairs } }: { group: TwinGroup }) {
  const whole: Pair = [name, shown];
  const isWider = pairs.length > 1 || `${pairs[0]}` !== `${whole}`;
  const [chosen, setChosen] = useState<Pair>(pairs.length > 1 ? whole : (pairs[0] ?? whole));
  const option = (pair: Pair, label: string) => (
    <label key={`${label} ${pair}`} className="choice">
      <input type="radio" name="merge" checked={`${pair}` === `${chosen}`} onChange={() => setChosen(pair)} />
      <span>
        {label} <FullName fqn={pair[0]} /> and <FullName fqn={pair[1]} />
      </span>
    </label>
  );
  return (
    <div className="fields">
      {isWider && (
        <fieldset>
          <legend>What to merge</legend>
          {option(whole, "Everything in")}
          <Few items={pairs} first={3}>
            {(some) => some.map((pair) => option(pair, "Only"))}
          </Few>
        </fieldset>
      )}
      <Plan key={`${chosen}`} pair={chosen} />
    </div>
  );
}

function Plan({ pair }: { pair: Pair }) {
  const [[name, shown], setPair] = useState(pair);
  const { data: plan, error, refetch } = useRead("alias-plan", { name, shown });
  if (!plan) return error ? <Failure error={error} retry={refetch} /> : <Loading what="Seeing what would change" />;
  if (!plan.moves.length) return <p className="note">These are one already, so there is nothing to merge.</p>;
  const change = { kind: "merge", name: plan.name, other: plan.shown } as const;
  const renames = plan.renamed ? `, and renames ${plural(plan.renamed, "other asset")}` : "";
  const done = `Merged ${unquoted(plan.name)} into ${unquoted(plan.shown)}.`;
  return (
    <>
      <section className="note" aria-label="What it will do">
        <p>
          {plan.of_containers && "All that is in "}
          <FullName fqn={plan.name} />
          {plan.of_containers && ", now or later,"} will be shown {plan.of_containers ? "under" : "as"}{" "}
          <FullName fqn={plan.shown} />.{" "}
          {plan.of_containers
            ? `That merges ${plural(plan.merged, "pair")}${renames}.`
            : "The two become one asset, with the links, runs and edits of both."}{" "}
          It applies to the past too.
        </p>
        {plan.of_containers && (
          <Few items={plan.moves} first={4}>
            {(some) => (
              <ul className="entries">
                {some.map((move) => (
                  <li key={move.fqn}>
                    <span>
                      <FullName fqn={move.fqn} /> {move.merged ? "joins" : "becomes"} <FullName fqn={move.shown} />
                    </span>
                  </li>
                ))}
              </ul>
            )}
          </Few>
        )}
        <button type="button" className="text-button more block" onClick={() => setPair([shown, name])}>
          <ArrowLeftRight aria-hidden /> Keep the other name instead
        </button>
      </section>
      <small>You can undo this now, or later under Corrections.</small>
      <Confirm
        label="Merge them"
        mend={{ step: making(change), undo: [undoing(change)], done, after: closeTask }}
        onCancel={closeTask}
      />
    </>
  );
}
