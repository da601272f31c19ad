/** Two texts of SQL, compared line by line and then word by word. Spacing alone is no change. */

import { diffArrays } from "diff";

export type Word = { text: string; isChanged: boolean };
export type Line = { change: "kept" | "removed" | "added"; words: Word[] };

/** Past this many edits, everything counts as changed. */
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

/** The places of the items that two lists share. */
function shared(a: string[], b: string[]): [number, number][] {
  const pairs: [number, number][] = [];
  let [x, y] = [0, 0];
  for (const { added, removed, count } of diffArrays(a, b, { maxEditLength: MOST_EDITS }) ?? []) {
    if (!added && !removed) for (let step = 0; step < count; step++) pairs.push([x + step, y + step]);
    if (!added) x += count;
    if (!removed) y += count;
  }
  return pairs;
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
