import type { Description } from "../api/types";
import { usePlace } from "../shell/place";
import { plural } from "../text/format";
import { AssetLink } from "../ui/links";
import { Code, Few, Section } from "../ui/parts";

function reveal(element: HTMLElement | null) {
  element?.scrollIntoView({ block: "center" });
}

/** What a job or a run reads and writes, and its SQL. */
export function Work({ shown }: { shown: Description }) {
  const { inputs, outputs, sql } = shown.technical;
  const isAskedFor = usePlace().tab === "sql";
  const touched = shown.subject === "run" ? (shown.operational.runs[0]?.assets ?? []) : [];
  const side = (title: string, role: string, assets: string[]) => (
    <Section title={title}>
      <Few items={assets} first={8}>
        {(some) => (
          <ul className="card rows">
            {!some.length && <li className="muted">None was reported.</li>}
            {some.map((fqn) => {
              const counts = touched.flatMap((each) =>
                each.fqn === fqn && each.role === role ? (each.rows ?? []) : [],
              );
              return (
                <li key={fqn}>
                  <AssetLink fqn={fqn} />
                  {counts.length > 0 && (
                    <small className="end">
                      {plural(
                        counts.reduce((a, b) => a + b),
                        "row",
                      )}
                    </small>
                  )}
                </li>
              );
            })}
          </ul>
        )}
      </Few>
    </Section>
  );
  return (
    <>
      <div className="halves">
        {side("Reads", "input", inputs)}
        {side("Writes", "output", outputs)}
      </div>
      {sql && (
        <Section title="SQL">
          <div ref={isAskedFor ? reveal : undefined}>
            <Code text={sql} />
          </div>
        </Section>
      )}
    </>
  );
}
