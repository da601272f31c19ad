import type { Answer } from "../api/client";
import { useTime } from "../shell/place";
import { plural } from "../text/format";
import { AssetLink, AssetName, JobLink } from "../ui/links";
import { Code, Facts, Few, Section } from "../ui/parts";
import { Message } from "../ui/states";

type Explanation = Answer<"explain">;
type Step = Explanation["steps"][number];

/** As one word of a POSIX shell. */
function quoted(text: string): string {
  if (/^[\w.:/-]+$/.test(text)) return text;
  return /["$`\\!]/.test(text) ? `'${text.replaceAll("'", `'\\''`)}'` : `"${text}"`;
}

export function Formula({ explanation: { root, column, where, steps, truncated } }: { explanation: Explanation }) {
  const loose = steps.filter((step) => step.query && !step.exact).length;
  const flags = Object.entries({ column, where, at: useTime().at }).flatMap(([flag, text]) =>
    text ? [`--${flag}`, text] : [],
  );
  const command = ["headwater", "explain", root, ...flags];
  return (
    <>
      <Section title={plural(steps.length, "step")} action={loose > 0 && <small>{loose} not exact</small>}>
        {truncated && <p className="note warn">There are more tables upstream. Only the nearest were followed.</p>}
        <Few items={steps} first={25}>
          {(some) => (
            <ol className="formula">
              {some.map((step) => (
                <StepCard key={step.fqn} step={step} steps={steps} />
              ))}
            </ol>
          )}
        </Few>
      </Section>
      <Section title="Check each step against your data">
        <p className="muted">
          The hub never reads your rows, so nothing here has been run. This command runs the queries on your database,
          and names any table that is not what its SQL gives.
        </p>
        <Code text={`${command.map(quoted).join(" ")} --connect DATABASE`} label="Copy the command" />
      </Section>
    </>
  );
}

const codeOf = (texts: string[] = []) => texts.length > 0 && texts.map((text) => <code key={text}>{text}</code>);

function StepCard({ step, steps }: { step: Step; steps: Step[] }) {
  const { fqn, name, job, expression, query, obstacle, columns = [], inputs = [], caveats = [] } = step;
  const formula = expression && (columns.length === 1 ? `${columns[0]} = ${expression}` : expression);
  const numberOf = (asset: string) => steps.findIndex((each) => each.fqn === asset) + 1;
  // A step's caveats hold for its inputs too, and are not spelled out again.
  const looseReaders = steps.filter(
    (each) => each.query && each.inputs?.includes(fqn) && each.caveats?.some((caveat) => caveats.includes(caveat)),
  );
  const news = caveats.filter((caveat) => !looseReaders.some((each) => each.caveats?.includes(caveat)));
  const earlier = looseReaders.map((each) => numberOf(each.fqn));
  const isCopy = columns.length === 1 && expression === columns[0];
  const facts = {
    Formula: formula && !isCopy && codeOf([formula]),
    Copies: isCopy && codeOf(columns),
    Columns: !formula && columns.length > 0 && codeOf([columns.join(", ")]),
    Joins: codeOf(step.joins),
    Filters: codeOf(step.filters),
    "Grouped by": codeOf(step.group_by),
    Reads:
      inputs.length > 0 &&
      inputs.map((input) => (
        <div key={input}>
          <AssetName fqn={input} />{" "}
          <small>{numberOf(input) ? `step ${numberOf(input)}` : "not behind this number"}</small>
        </div>
      )),
    Job: job && query && <JobLink job={job} />,
    Role: step.may_feed
      ? "Which of its columns feed the number is not known."
      : !columns.length && "It only decides which rows count.",
  };
  return (
    <li className="card">
      <div className="spread">
        <span className="status">{numberOf(fqn)}</span>
        <AssetLink fqn={fqn} name={name} to={{ asset: fqn, column: columns.length === 1 ? columns[0] : undefined }} />
        {query && (
          <span className={step.exact ? "status good end" : "status warn end"}>
            {step.exact ? "Exact" : "Not exact"}
          </span>
        )}
      </div>
      <Facts facts={facts} />
      {obstacle && (
        <p className={inputs.length && query ? "note" : "muted"}>
          {inputs.length > 0 && query && <strong>It can't be worked out again. </strong>}
          <Message text={obstacle} />
        </p>
      )}
      {query && earlier.length > 0 && (
        <p className="muted">It may give more rows, as step {earlier.join(" and step ")} may.</p>
      )}
      {query && news.length > 0 && (
        <p className="note warn">
          <strong>The query may give more rows than are behind the number.</strong> <Message text={news.join(" ")} />
        </p>
      )}
      {query && <Code text={query} label={`Copy the query of step ${numberOf(fqn)}`} />}
    </li>
  );
}
