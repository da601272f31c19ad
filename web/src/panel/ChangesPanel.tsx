import { Equal } from "lucide-react";
import type { Difference } from "../api/types";
import { select } from "../shell/place";
import { inWords, weightiestFirst } from "../text/differences";
import { plural } from "../text/format";
import { AssetLabel } from "../ui/links";
import { Code, Few } from "../ui/parts";
import { Empty } from "../ui/states";
import { Change } from "./ColumnsTab";
import { PanelBody, PanelHead } from "./PanelHead";

export function ChangesPanel({ changes }: { changes: Difference[] }) {
  const byAsset = [...Map.groupBy(weightiestFirst(changes), (each) => each.fqn)];
  return (
    <>
      <PanelHead
        title={plural(changes.length, "change")}
        under="To links, columns, code and owners, around this asset"
      />
      <PanelBody>
        {!changes.length && <Empty icon={Equal} title="Nothing changed between these two times." />}
        <Few items={byAsset} first={20}>
          {(some) =>
            some.map(([fqn, own]) => (
              <div key={fqn} className="section">
                <button type="button" className="asset-link" title={fqn} onClick={() => select({ node: fqn })}>
                  <AssetLabel fqn={fqn} />
                </button>
                <Few items={own} first={6}>
                  {(few) => (
                    <ul className="entries">
                      {few.map((each) => (
                        <li key={JSON.stringify(each)}>
                          <Change change={each.change} text={inWords(each)} />
                          {each.kind === "code" && <Versions change={each} />}
                        </li>
                      ))}
                    </ul>
                  )}
                </Few>
              </div>
            ))
          }
        </Few>
      </PanelBody>
    </>
  );
}

function Versions({ change: { before, after } }: { change: Difference }) {
  return Object.entries({ Before: before, After: after }).map(
    ([when, code]) =>
      code && (
        <details key={when}>
          <summary>{when}</summary>
          <Code text={code} />
        </details>
      ),
  );
}
