/** Two texts of SQL, compared line by line and then word by word. Spacing alone is no change. */

export type Word = { text: string; isChanged: boolean };
export type Line = { change: "kept" | "removed" | "added"; words: Word[] };

/** Past this many edits, all that lies between the first and the last counts as changed. */
const MOST_EDITS = 1000;
const LONG_LINE = 120;
const WORD = /\s+|'[^']*'|"[^"]*"|`[^`]*`|\d+\.\d+|[\p{L}\p{M}\p{N}_$@]+|[<>=!|:]+|\S/gu;
const CLAUSE =
  /^(select|from|where|group|having|order|limit|union|qualify|set|values|and|or|join|left|right|full|inner|cross)$/i;
const LEADS_ON = /^(left|right|full|inner|cross|outer|natural|create|delete|distinct)$/i;

const isSpace = ({ text }: Word) => !text.trim();

/** A clause or an item of a list to a line, but for those inside a function's brackets. */
function broken(words: Word[]): Word[][] {
  let line: Word[] = [];
  const lines = [line];
  const holdsQuery = [true];
  let last = "";
  for (const word of words) {
    if (!isSpace(word)) {
      if (last === "(" && /^(select|with)$/i.test(word.text)) holdsQuery[holdsQuery.length - 1] = true;
      const isClause = CLAUSE.test(word.text) && last !== "." && !LEADS_ON.test(last);
      if (last && holdsQuery.at(-1) && (isClause || last === ",")) {
        line = last === "," ? [{ text: "  ", isChanged: false }] : [];
        lines.push(line);
      }
      if (word.text === "(") holdsQuery.push(false);
      if (word.text === ")" && holdsQuery.length > 1) holdsQuery.pop();
      last = word.text;
    }
    line.push(word);
  }
  return lines;
}

function linesOf(sql: string): Word[][] {
  const lines = sql.trim() ? sql.trim().split(/\r?\n/) : [];
  return lines.flatMap((line) => {
    const words = (line.match(WORD) ?? []).map((text) => ({ text, isChanged: false }));
    return lines.length === 1 || line.length > LONG_LINE ? broken(words) : [words];
  });
}

/** The places of the items that two lists share, by Myers's algorithm. */
function shared(a: string[], b: string[]): [number, number][] {
  let tail = 0;
  while (tail < Math.min(a.length, b.length) && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
  const [n, m] = [a.length - tail, b.length - tail];
  const run = (x: number, y: number, length: number) =>
    Array.from({ length }, (_, step): [number, number] => [x + step, y + step]);
  // ends[edits][added] is how far into `a` so many edits get, if so many of them add an item.
  const ends: number[][] = [];
  function start(edits: number, added: number) {
    const byAdding = ends[edits - 1]?.[added - 1] ?? -1;
    const byRemoving = (ends[edits - 1]?.[added] ?? -1) + 1;
    const isAdding = added === edits || byAdding >= byRemoving;
    const x = edits && (isAdding ? byAdding : byRemoving);
    return { x, y: x - edits + 2 * added, isAdding };
  }
  function pathTo(edits: number, added: number) {
    const runs = [run(n, m, tail)];
    for (; edits >= 0; edits--) {
      const { x, y, isAdding } = start(edits, added);
      runs.push(run(x, y, (ends[edits]?.[added] ?? x) - x));
      if (isAdding) added--;
    }
    return runs.reverse().flat();
  }
  for (let edits = 0; edits <= MOST_EDITS; edits++) {
    const row: number[] = [];
    ends.push(row);
    for (let added = 0; added <= edits; added++) {
      let { x, y } = start(edits, added);
      while (x < n && y < m && a[x] === b[y]) [x, y] = [x + 1, y + 1];
      row.push(x);
      if (x === n && y === m) return pathTo(edits, added);
    }
  }
  return [...run(0, 0, ends[0]?.[0] ?? 0), ...run(n, m, tail)];
}

const solid = (words: Word[]) => words.filter((word) => !isSpace(word));
const texts = (words: Word[]) => words.map((word) => word.text);
const linesThatAre = (change: Line["change"], lines: Word[][]) => lines.map((words) => ({ change, words }));

function replaced(before: Word[][], after: Word[][]): Line[] {
  const [old, fresh] = [solid(before.flat()), solid(after.flat())];
  const pairs = shared(texts(old), texts(fresh));
  if (pairs.length === old.length && pairs.length === fresh.length) return linesThatAre("kept", after);
  for (const [side, words] of [old, fresh].entries()) {
    const kept = new Set(pairs.map((pair) => pair[side]));
    for (const [index, word] of words.entries()) word.isChanged = !kept.has(index);
  }
  return [...linesThatAre("removed", before), ...linesThatAre("added", after)];
}

/** Neighbouring words that are alike become one, with the spaces between them. */
function joined(words: Word[]): Word[] {
  const parts: Word[] = [];
  for (const [index, word] of words.entries()) {
    const isChanged = isSpace(word)
      ? Boolean(words[index - 1]?.isChanged && words[index + 1]?.isChanged)
      : word.isChanged;
    const last = parts.at(-1);
    if (last?.isChanged === isChanged) last.text += word.text;
    else parts.push({ text: word.text, isChanged });
  }
  return parts;
}

export function diff(before: string, after: string): Line[] {
  const [old, fresh] = [linesOf(before), linesOf(after)];
  const keys = (lines: Word[][]) => lines.map((words) => texts(solid(words)).join(" "));
  const parts: Line[][] = [];
  let [x, y] = [0, 0];
  for (const [toX, toY] of [...shared(keys(old), keys(fresh)), [old.length, fresh.length] as const]) {
    parts.push(replaced(old.slice(x, toX), fresh.slice(y, toY)), linesThatAre("kept", fresh.slice(toY, toY + 1)));
    [x, y] = [toX + 1, toY + 1];
  }
  return parts.flat().map(({ change, words }) => ({ change, words: joined(words) }));
}
