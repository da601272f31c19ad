/** The one rule for naming things on a screen: each gets the shortest name that fits none of the others. */

import { isOfBiTool, jobTitle, nameOf, platformLabel } from "./names";

export type Named = string | { fqn: string; name?: string | null };
export type Names = (fqn: string, column?: string | null) => string;

/** Names that differ only in case, or in a slash for a dot, read alike. */
const asRead = (name: string) => name.toLowerCase().replaceAll("/", ".");

function shortest(choices: Map<string, string[]>): Map<string, string> {
  const fitting = new Map<string, number>();
  for (const names of choices.values()) {
    for (const name of new Set(names.map(asRead))) fitting.set(name, (fitting.get(name) ?? 0) + 1);
  }
  return new Map([...choices].map(([id, names]) => [id, names.find((name) => fitting.get(asRead(name)) === 1) ?? id]));
}

/** Shortest first: `orders`, `eu.orders`, `shop.eu.orders`, then those with the platform or a server in brackets. */
function choicesFor(fqn: string, given?: string | null): string[] {
  const { title, parents, platform, isPath } = nameOf(fqn, given);
  const tool = platformLabel(platform);
  if (isOfBiTool(fqn)) {
    const id = nameOf(fqn).title;
    const marks = [tool, ...parents, id.replace(/^([0-9a-f]{8})-[0-9a-f-]+$/, "$1"), id, [...parents, id].join(".")];
    return [title, ...marks.map((mark) => `${title} (${mark})`)];
  }
  const joined = (parts: string[]) => [...parts, title].join(isPath ? "/" : ".");
  const inner = parents.filter((part, index) => index > 0 || !/:\d+$|\//.test(part));
  const endings = [title, joined(inner.slice(-1)), joined(inner.slice(-2))];
  const marked = [tool, ...parents.toReversed()].flatMap((mark) => endings.map((ending) => `${ending} (${mark})`));
  return [...endings, ...marked, joined(parents), `${joined(parents)} (${tool})`];
}

export function namesAmong(assets: Iterable<Named>): Names {
  const titles = new Map<string, string | null | undefined>();
  for (const each of assets) {
    const { fqn, name } = typeof each === "string" ? { fqn: each, name: null } : each;
    titles.set(fqn, name ?? titles.get(fqn));
  }
  const names = shortest(new Map([...titles].map(([fqn, title]) => [fqn, choicesFor(fqn, title)])));
  return (fqn, column) => (names.get(fqn) ?? nameOf(fqn).title) + (column && column !== "*" ? `.${column}` : "");
}

/** A job's namespace is shown only if another job has its name. */
export function jobNamesAmong(jobs: Iterable<string>): (job: string) => string {
  const names = shortest(new Map([...jobs].map((job) => [job, [jobTitle(job)]])));
  return (job) => names.get(job) ?? jobTitle(job);
}
