import { ChartLine } from "lucide-react";
import { useState } from "react";
import type { Description, MetricHistory } from "../../api/types";
import { moment, plural, sentence } from "../../text/format";
import { BASES } from "../../text/metrics";
import { isOfBiTool } from "../../text/names";
import { useJobNames } from "../../text/useNames";
import { HistoryChart } from "../../ui/HistoryChart";
import { Few, Section } from "../../ui/parts";
import { Empty, Message } from "../../ui/states";

type Values = NonNullable<Description["operational"]["values"]>;

const FIRST = ["mean", "nulls", "distinct", "newest", "length", "rows"];

const isOdd = ({ points }: MetricHistory) => Boolean(points.at(-1)?.odd);

/** What is odd comes first, then the most telling, and last what has always been zero. */
function rankOf(history: MetricHistory): number {
  if (isOdd(history)) return -1;
  if (history.points.every(({ value }) => !value)) return FIRST.length + 1;
  return FIRST.includes(history.metric) ? FIRST.indexOf(history.metric) : FIRST.length;
}

export function ProfileTab({ shown, at }: { shown: Description; at?: string }) {
  const { values } = shown.operational;
  if (values?.history?.length) return <Profile values={values} />;
  return (
    <Empty icon={ChartLine} title={at ? "This column had no profile by then." : "This column has no profile."}>
      Run <code>headwater profile</code> on the database or file that{" "}
      {isOfBiTool(shown.fqn) ? "it comes from" : "holds it"}, after each load. With <code>--by DATE_COLUMN</code> it
      works out the past days too.
    </Empty>
  );
}

function Profile({ values: { history = [], odd, measurements, measured_at } }: { values: Values }) {
  const jobName = useJobNames(history.map((each) => each.job));
  const viewOf = ({ basis, job }: MetricHistory) => sentence(BASES[basis]) + (job ? `, from ${jobName(job)}` : "");
  const views = Map.groupBy(history, viewOf);
  const likeliest = history.find(isOdd) ?? history.toSorted((a, b) => b.points.length - a.points.length)[0];
  const [chosen, setChosen] = useState("");
  const view = views.has(chosen) || !likeliest ? chosen : viewOf(likeliest);
  return (
    <Section title="Profile over time">
      <p className="muted">
        {plural(measurements, "measurement")}, the last on {moment(measured_at)}.{" "}
        {odd === null && "That is too few to tell what is usual. It takes four."}
        {odd?.length === 0 && "Nothing in the last one is unusual."}
      </p>
      {odd?.map(({ detail }) => (
        <p key={detail} className="note bad">
          <strong>Unusual.</strong> <Message text={detail} />
        </p>
      ))}
      {views.size > 1 && (
        <select
          aria-label="Rows measured"
          className="more"
          value={view}
          onChange={(event) => setChosen(event.target.value)}
        >
          {[...views.keys()].map((each) => (
            <option key={each}>{each}</option>
          ))}
        </select>
      )}
      <Few key={view} items={(views.get(view) ?? []).toSorted((a, b) => rankOf(a) - rankOf(b))} first={6}>
        {(some) => some.map((each) => <HistoryChart key={each.metric} history={each} />)}
      </Few>
      {history.some(({ metric }) => metric.startsWith("#")) && (
        <p>
          <small>The hub stores no cell, so a category is known only by a hash of its value.</small>
        </p>
      )}
    </Section>
  );
}
