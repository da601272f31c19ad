/** Owners and tags, as people type or paste them. */

const ITEM = /(?:"[^"]*"|<[^<>]*>|\([^()]*\)|[^,;\t])+/g;
const EMAILS = /^[^\s@<>]+@\S+(\s+[^\s@<>]+@\S+)+$/;

function itemsOfLine(line: string): string[] {
  return (line.match(ITEM) ?? [])
    .map((item) => item.trim().replace(/^"([^"]*)"/, "$1"))
    .flatMap((item) => (EMAILS.test(item) ? item.split(/\s+/) : item || []));
}

export function linesOf(text: string): string[] {
  return text.split("\n").flatMap((line) => line.trim() || []);
}

/** Lines, commas and semicolons part them, but not inside quotes or brackets, nor inside an item that is `known`. */
export function itemsOf(text: string, known: string[]): string[] {
  const longestFirst = known.toSorted((a, b) => b.length - a.length);
  function items(line: string): string[] {
    const isFirst = (item: string) =>
      line.toLowerCase().startsWith(item.toLowerCase()) && /^\s*([,;]|$)/.test(line.slice(item.length));
    const length = longestFirst.find(isFirst)?.length;
    return length ? [line.slice(0, length), ...items(line.slice(length).replace(/^[\s,;]+/, ""))] : itemsOfLine(line);
  }
  const found = linesOf(text).flatMap(items);
  return found.filter((item, index) => found.findIndex((each) => isAlike(each, item)) === index);
}

export function isAlike(a: string, b: string): boolean {
  return a.toLowerCase() === b.toLowerCase();
}

export function without(items: string[], others: string[], isSame: typeof isAlike = Object.is): string[] {
  return items.filter((item) => !others.some((other) => isSame(item, other)));
}
