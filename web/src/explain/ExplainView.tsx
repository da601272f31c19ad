import { Calculator, Columns3 } from "lucide-react";
import { type FormEvent, useId, useState } from "react";
import { HubError } from "../api/client";
import { useRead } from "../api/queries";
import type { Description } from "../api/types";
import { TimeMenu } from "../asset/TimeMenu";
import { TimeNotice } from "../asset/TimeNotice";
import { same } from "../graph/columns";
import { Parts } from "../panel/Dashboard";
import { columnsOf, useAsset } from "../panel/useAsset";
import { change, usePlace, useTime } from "../shell/place";
import { Section } from "../ui/parts";
import { Empty, Loaded, Refusal } from "../ui/states";
import { Formula } from "./Formula";
import "../styles/explain.css";

export function ExplainView({ asset }: { asset: string }) {
  return (
    <>
      <div className="toolbar">
        <TimeMenu />
      </div>
      <TimeNotice />
      <div className="scroller">
        <div className="page explain">
          <h2 className="headline">How one number is made</h2>
          <p className="lead">Its formula, step by step down to the sources, with a query for the rows behind it.</p>
          <Loaded query={useAsset(asset)} what="Reading its columns">
            {(shown) => <Question shown={shown} />}
          </Loaded>
        </div>
      </div>
    </>
  );
}

function Question({ shown }: { shown: Description }) {
  const { column, where } = usePlace();
  const { at } = useTime();
  const query = useRead("explain", column ? { asset: shown.fqn, column, where, at } : null);
  const columns = columnsOf(shown).map(({ name }) => name);
  if (!columns.length && !column) return <NoColumns charts={shown.charts} />;
  const kind = query.error instanceof HubError && query.error.problem.kind;
  const refusal = kind === "UsageError" || kind === "NotFoundError" ? query.error : null;
  return (
    <>
      <Form columns={columns} refusal={refusal} />
      {!column && <Empty icon={Calculator} title="Choose the column that holds the number." />}
      {column && !refusal && (
        <Loaded query={query} what="Following the formula">
          {(explanation) => <Formula explanation={explanation} />}
        </Loaded>
      )}
    </>
  );
}

function Form({ columns, refusal }: { columns: string[]; refusal: Error | null }) {
  const { column = "", where = "" } = usePlace();
  const id = useId();
  // Back brings another condition, which replaces what was typed.
  const [draft, setDraft] = useState({ over: where, text: where });
  if (draft.over !== where) setDraft({ over: where, text: where });
  const chosen = columns.find((name) => same(name, column)) ?? column;
  function onSubmit(event: FormEvent) {
    event.preventDefault();
    change({ where: draft.text.trim() });
  }
  return (
    <form className="fields" onSubmit={onSubmit}>
      <label>
        Column
        <select value={chosen} onChange={(event) => change({ column: event.target.value, where: draft.text.trim() })}>
          <option value="">Choose one</option>
          {[...new Set([...columns, ...(chosen ? [chosen] : [])])].map((name) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
        </select>
      </label>
      <label>
        Condition, in SQL
        <input
          value={draft.text}
          onChange={(event) => setDraft({ over: where, text: event.target.value })}
          placeholder="Such as region = 'EU'. Empty for all rows"
          aria-invalid={Boolean(refusal && where)}
          aria-describedby={id}
          autoCapitalize="off"
          autoComplete="off"
          spellCheck={false}
        />
      </label>
      <button type="submit" className="button primary">
        Explain
      </button>
      <div id={id}>
        <Refusal error={refusal} />
      </div>
    </form>
  );
}

function NoColumns({ charts = [] }: { charts?: string[] }) {
  return charts.length ? (
    <Section title="Choose the chart that shows the number">
      <Parts assets={charts} kind="chart" to={{ view: "explain" }} />
    </Section>
  ) : (
    <Empty icon={Columns3} title="No column is known.">
      They come from a producer's schema facet, from SQL, or from <code>headwater scan</code>.
    </Empty>
  );
}
