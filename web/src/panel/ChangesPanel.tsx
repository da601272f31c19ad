import { Equal } from "lucide-react";
import { useRead } from "../api/queries";
import type { Difference } from "../api/types";
import { select, usePlace, useTime } from "../shell/place";
import { bearingOn, inWords, weightiestFirst } from "../text/differences";
import { plural } from "../text/format";
import { useJobNames, useNames } from "../text/useNames";
import { AssetLabel, JobLink } from "../ui/links";
import { Few, Section } from "../ui/parts";
import { SqlDiff } from "../ui/SqlDiff";
import { Empty, Loading } from "../ui/states";
import { Change } from "./ColumnsTab";
import { PanelBody, PanelHead } from "./PanelHead";

export function ChangesPanel({ changes }: { changes: Difference[] }) {
  const { asset, column } = usePlace();
  const { at } = useTime();
  const traced = asset && column && changes.length ? { asset, column, at, ever: true } : null;
  const [up, down] = [useRead("upstream", traced), useRead("downstream", traced)];

  function content() {
    if (!changes.length) {
      return (
        <Empty icon={Equal} title="Nothing differs between these two times.">
          A change that was undone in between is not shown, nor is code that has only failed.
        </Empty>
      );
    }
    if (up.isLoading || down.isLoading) return <Loading what="Following the column" />;
    if (!up.data || !down.data) return <ByAsset changes={changes} />;
    const own = new Set(changes.filter(bearingOn(up.data, down.data)));
    return (
      <>
        <Section title={`On the path of ${column}`}>
          {own.size ? <ByAsset changes={[...own]} /> : <p className="muted">No change.</p>}
        </Section>
        {own.size < changes.length && (
          <Section title="Other changes">
            <ByAsset changes={changes.filter((each) => !own.has(each))} />
          </Section>
        )}
      </>
    );
  }

  return (
    <>
      <PanelHead
        title={plural(changes.length, "change")}
        under="To links, columns, code and owners, around this asset"
      />
      <PanelBody>{content()}</PanelBody>
    </>
  );
}

function ByAsset({ changes }: { changes: Difference[] }) {
  return (
    <Few items={[...Map.groupBy(weightiestFirst(changes), (each) => each.fqn)]} first={20}>
      {(some) =>
        some.map(([fqn, own]) => (
          <div key={fqn} className="section changes">
            <button type="button" className="asset-link" title={fqn} onClick={() => select({ node: fqn })}>
              <AssetLabel fqn={fqn} />
            </button>
            <Few items={own} first={6}>
              {(few) => (
                <ul className="entries">
                  {few.map((each) => (
                    <Entry key={JSON.stringify(each)} difference={each} />
                  ))}
                </ul>
              )}
            </Few>
          </div>
        ))
      }
    </Few>
  );
}

function Entry({ difference }: { difference: Difference }) {
  const { kind, change, fqn, source, job, before, after, link_stands } = difference;
  const name = useNames([source]);
  const isCode = kind === "code" || kind === "column_edge";
  return (
    <li>
      <Change change={link_stands ? "changed" : change} text={inWords(difference, name, useJobNames([job]))} />
      {isCode && before && after && <SqlDiff before={before} after={after} />}
      {isCode && !(before && after) && <code className="expression">{before ?? after}</code>}
      {(job || source) && (
        <small className="spread">
          {job ? <JobLink job={job} /> : "By hand"}
          {source && (
            <button
              type="button"
              className="text-button end"
              aria-label={`Evidence of the link from ${name(source)}`}
              onClick={() => select({ from: source, node: fqn })}
            >
              Evidence
            </button>
          )}
        </small>
      )}
    </li>
  );
}
