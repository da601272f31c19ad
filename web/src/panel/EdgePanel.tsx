import { Unlink } from "lucide-react";
import { useRead } from "../api/queries";
import type { Edge } from "../api/types";
import type { Lineage } from "../graph/useLineage";
import { EdgeMends } from "../mend/EdgeMends";
import { select, usePlace, useTime } from "../shell/place";
import { exactly, periodInWords } from "../text/period";
import { useNames } from "../text/useNames";
import { Section } from "../ui/parts";
import { Empty, Loaded } from "../ui/states";
import { EdgeEvidence } from "./EdgeEvidence";
import { PanelBody, PanelHead } from "./PanelHead";
import { Steps } from "./PathPanel";

export function EdgePanel({ source, target, lineage }: { source: string; target: string; lineage: Lineage }) {
  const { at, ever, since } = useTime();
  const start = usePlace().view === "why" ? undefined : since;
  const name = useNames([source, target]);
  const isBetween = (edge: Edge) => edge.source === source && edge.target === target;
  // With `ever`, the hub finds a target that is no more.
  const atEnd = useRead("upstream", { asset: target, depth: 1, at, ever: ever || Boolean(start) });
  const atStart = useRead("upstream", start ? { asset: target, depth: 1, at: start } : null);
  const steps = [...(lineage.path?.upstream ?? []), ...(lineage.path?.downstream ?? [])].filter(isBetween);

  function evidence(edges: Edge[], earlier: Edge[] = []) {
    const gone = earlier.filter((old) => !edges.some((edge) => edge.job === old.job));
    if (!edges.length && !gone.length) {
      return <Empty icon={Unlink} title={at ? "Nothing linked these two at that time." : "Nothing links these two."} />;
    }
    const stands = edges.some((edge) => edge.current);
    const ended = stands ? "It no longer makes this link, but another does." : "This link is no longer there.";
    const begun = earlier.length ? "It began to make this link, which was there already." : "This link is new.";
    const isOneOfSeveral = edges.length + gone.length > 1;
    return (
      <>
        {edges.map((edge) => {
          const old = earlier.find((each) => each.job === edge.job);
          return (
            <EdgeEvidence
              key={edge.job}
              seen={{ edge, at }}
              earlier={old && { edge: old, at: start }}
              note={!edge.current ? ended : start && !old ? begun : undefined}
              isOneOfSeveral={isOneOfSeveral}
            />
          );
        })}
        {gone.map((edge) => (
          <EdgeEvidence
            key={edge.job}
            seen={{ edge, at: start }}
            note={`${ended} This is its evidence on ${exactly(start ?? "")}.`}
            isOneOfSeveral={isOneOfSeveral}
          />
        ))}
      </>
    );
  }

  return (
    <>
      <PanelHead
        title={`${name(source)} → ${name(target)}`}
        under={`Link ${periodInWords({ at, since: start, ever })}`}
      />
      <PanelBody>
        {steps.length > 0 && (
          <Section title="On this column's path">
            <Steps edges={steps} />
          </Section>
        )}
        <Loaded query={atEnd} what="Reading its evidence">
          {({ edges }) =>
            start ? (
              <Loaded query={atStart} what="Reading its evidence">
                {(earlier) =>
                  evidence(
                    edges.filter((edge) => isBetween(edge) && edge.current),
                    earlier.edges.filter(isBetween),
                  )
                }
              </Loaded>
            ) : (
              evidence(edges.filter(isBetween))
            )
          }
        </Loaded>
        <EdgeMends source={source} target={target} onGone={() => select({})} />
      </PanelBody>
    </>
  );
}
