import { type PointerEvent, useState } from "react";
import type { MetricHistory, MetricPoint } from "../api/types";
import { day, plural } from "../text/format";
import { BASES, isShare, metricTitle, metricValue, pointTime, usualInWords } from "../text/metrics";
import "../styles/history.css";

/** Values this many times apart are drawn by their logarithms, or the usual ones would be one flat line. */
const WIDEST_LINEAR = 25;

/** Positions are in percent of the plot. It fits all values, and the range of the point in question. */
function scalesOf({ metric, points }: MetricHistory, main: MetricPoint) {
  const values = points.map((point) => point.value);
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const isLog = least > 0 && most > WIDEST_LINEAR * least && !isShare(metric);
  const reach = 3 * Math.max(Math.abs(least), Math.abs(most)) || Number.POSITIVE_INFINITY;
  const bottom = Math.min(least, Math.max(main.low ?? least, isLog ? least / 3 : least - reach));
  const top = Math.max(most, Math.min(main.high ?? most, most + reach));
  const level = isLog ? Math.log : Number;
  const within = (value: number) => level(Math.min(top, Math.max(bottom, value)));
  const y = (value: number) =>
    top > bottom ? (100 * (level(top) - within(value))) / (level(top) - level(bottom)) : 50;
  const times = points.map((point) => Date.parse(point.at));
  const [start, end] = [Math.min(...times), Math.max(...times)];
  return {
    xs: times.map((time) => (end > start ? (100 * (time - start)) / (end - start) : 50)),
    y,
    top,
    bottom,
    isLog,
  };
}

type Props = { history: MetricHistory; column?: string | null; inQuestion?: string | null };

/** It tells of the odd point that is nearest to the time `inQuestion`, or else of the latest point. */
export function HistoryChart({ history, column, inQuestion }: Props) {
  const [pointed, setPointed] = useState<MetricPoint>();
  const { metric, basis, points } = history;
  const [first, last] = [points[0], points.at(-1)];
  if (!first || !last) return null;
  const odd = points.filter((point) => point.odd);
  const distance = ({ at }: MetricPoint) => Math.abs(Date.parse(at) - Date.parse(inQuestion ?? ""));
  const main = (inQuestion && odd.toSorted((a, b) => distance(a) - distance(b))[0]) || last;
  const told = pointed ?? main;
  const { xs, y, top, bottom, isLog } = scalesOf(history, main);
  const title =
    metricTitle(metric) + (column ? `${/ of |values$/.test(metricTitle(metric)) ? " in" : " of"} ${column}` : "");
  function inWords(point: MetricPoint) {
    const usual = usualInWords(history, point);
    return `${metricValue(metric, point.value)}${point.odd ? ", unusual" : ""}${usual && ` (${usual})`}`;
  }
  const ranged = points.filter((point) => point.low != null);

  function onPoint({ clientX, currentTarget }: PointerEvent) {
    const { left, width } = currentTarget.getBoundingClientRect();
    const gaps = xs.map((x) => Math.abs(x - (100 * (clientX - left)) / width));
    setPointed(points[gaps.indexOf(Math.min(...gaps))]);
  }

  return (
    <figure className="history">
      <figcaption>
        <strong>{title}</strong> {basis !== "table" && <small>in {BASES[basis]}</small>}
      </figcaption>
      <small className="history-told">
        {pointTime(history, told)} <b className={told.odd ? "bad" : undefined}>{inWords(told)}</b>
      </small>
      <div className="history-scale" aria-hidden>
        <small>{metricValue(metric, top, { isBrief: true })}</small>
        {top > bottom && <small>{metricValue(metric, bottom, { isBrief: true })}</small>}
      </div>
      <svg
        role="img"
        aria-label={`${title}: ${plural(points.length, "measurement")}, ${odd.length || "none"} unusual. ${pointTime(history, main)}: ${inWords(main)}.`}
        onPointerMove={onPoint}
        onPointerDown={onPoint}
        onPointerLeave={() => setPointed(undefined)}
      >
        <svg aria-hidden viewBox="0 0 100 100" preserveAspectRatio="none">
          <path className="usual" d={bandOf(points, xs, y, false)} />
          <path className="expected" d={bandOf(points, xs, y, true)} />
          <polyline points={points.map((point, index) => `${xs[index]},${y(point.value)}`).join(" ")} />
        </svg>
        {points.map((point, index) => (
          <svg aria-hidden key={index} x={`${xs[index]}%`} y={`${y(point.value)}%`}>
            {point.odd ? <path className="odd" d="M0-6 6 0 0 6-6 0Z" /> : <circle r={point === told ? 4 : 2} />}
          </svg>
        ))}
      </svg>
      <div className="axis" aria-hidden>
        <small>{day(first.at)}</small>
        {isLog && <small>log scale</small>}
        <small>{last !== first && day(last.at)}</small>
      </div>
      <details>
        <summary>
          <span className="accent">Values</span>
          <span className="history-key" aria-hidden>
            {ranged.some(({ low, high }) => low !== high) && <small className="usual">Usual range</small>}
            {ranged.some(({ low, high }) => low === high) && <small className="expected">Expected</small>}
            {odd.length > 0 && <small className="odd">Unusual</small>}
          </span>
        </summary>
        <ul>
          {points.toReversed().map((point, index) => (
            <li key={index}>
              <small>{pointTime(history, point)}:</small> {inWords(point)}
            </li>
          ))}
        </ul>
      </details>
    </figure>
  );
}

/** Each point's range reaches halfway to its neighbours. One that is a single value is a line. */
function bandOf(points: MetricPoint[], xs: number[], y: (value: number) => number, isLine: boolean): string {
  const pieces = points.map(({ low, high }, index) => {
    if (low == null || high == null || (low === high) !== isLine) return "";
    const [before, x = 50, after] = [xs[index - 1], xs[index], xs[index + 1]];
    const [left, right] = [
      before === undefined ? x - 2 : (before + x) / 2,
      after === undefined ? x + 2 : (x + after) / 2,
    ];
    return `M${left} ${y(high)}H${right}${isLine ? "" : `V${y(low)}H${left}Z`}`;
  });
  return pieces.join("");
}
