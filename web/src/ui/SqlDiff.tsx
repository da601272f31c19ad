// biome-ignore-all lint/suspicious/noArrayIndexKey: a line or a word has no identity but its place
import { useMemo, useState } from "react";
import { diff, type Line } from "../text/diff";
import { plural } from "../text/format";
import { Breakable } from "./Breakable";
import { Few } from "./parts";
import "../styles/diff.css";

const CONTEXT = 2;
const SIGNS = { kept: " ", removed: "−", added: "+" };

/** A stretch of lines far from any change stands as their count. */
function folded(lines: Line[]): (Line | number)[] {
  const rows: (Line | number)[] = [];
  for (const [index, line] of lines.entries()) {
    const isNear = lines
      .slice(Math.max(0, index - CONTEXT), index + CONTEXT + 1)
      .some((each) => each.change !== "kept");
    const last = rows.at(-1);
    if (isNear) rows.push(line);
    else if (typeof last === "number") rows[rows.length - 1] = last + 1;
    else rows.push(1);
  }
  return rows;
}

export function SqlDiff({ before, after }: { before: string; after: string }) {
  const lines = useMemo(() => diff(before, after), [before, after]);
  const [isWhole, setWhole] = useState(false);
  const isSame = lines.every((line) => line.change === "kept");
  return (
    <figure className="diff" aria-label="The change, with removed and added words marked">
      <Few items={isWhole || lines.length <= 10 ? lines : folded(lines)} first={60}>
        {(rows) =>
          rows.map((row, index) =>
            typeof row === "number" ? (
              <button key={index} type="button" className="text-button" onClick={() => setWhole(true)}>
                Show {plural(row, "unchanged line")}
              </button>
            ) : (
              <Row key={index} line={row} />
            ),
          )
        }
      </Few>
      {isSame && <small>{before === after ? "The two are the same." : "Only the spacing differs."}</small>}
    </figure>
  );
}

/** Only a name that may be too long for a line can wrap, between its parts. */
function wrapped(text: string) {
  return text.split(/(\S{32,})/).map((part, index) => (index % 2 ? <Breakable key={index} text={part} /> : part));
}

function Row({ line: { change, words } }: { line: Line }) {
  const Mark = change === "removed" ? "del" : "ins";
  return (
    <div className={`diff-line ${change}`}>
      <span>{SIGNS[change]}</span>
      <code>
        {words.map(({ text, isChanged }, index) =>
          isChanged ? <Mark key={index}>{wrapped(text)}</Mark> : <span key={index}>{wrapped(text)}</span>,
        )}
      </code>
    </div>
  );
}
