/** The columns of each asset that lie on the chosen column's path. */

import type { Lineage } from "./useLineage";

export const MOST_LIT = 12;

export type Columns = {
  lit: string[];
  /** Those of them that carry no values along the path. */
  indirect: string[];
  /** How many more are on the path than there is room for. */
  unlit: number;
};

export function same(a: string | null | undefined, b: string | null | undefined): boolean {
  return a?.toLowerCase() === b?.toLowerCase();
}

export function columnsOn({ graph, path }: Lineage): Map<string, Columns> {
  if (!path) return new Map();
  const ends = [...path.upstream, ...path.downstream].flatMap((edge) => [
    { asset: edge.source, name: edge.source_column ?? "*", isDirect: edge.type !== "INDIRECT" },
    { asset: edge.target, name: edge.target_column ?? "*", isDirect: edge.type !== "INDIRECT" },
  ]);
  const directFirst = [{ asset: graph.root, name: path.column, isDirect: true }, ...ends]
    .filter(({ name }) => name !== "*")
    .sort((a, b) => Number(b.isDirect) - Number(a.isDirect));
  return new Map(
    [...Map.groupBy(directFirst, ({ asset }) => asset)].map(([asset, own]) => {
      const all = [...Map.groupBy(own, ({ name }) => name.toLowerCase()).values()].flatMap((each) => each.slice(0, 1));
      const named = (isDirect: boolean) =>
        all.slice(0, MOST_LIT).flatMap((each) => (each.isDirect === isDirect ? each.name : []));
      const indirect = named(false);
      // Their lines mostly end at a name, above all columns, so on top they cross the fewest.
      return [asset, { lit: [...indirect, ...named(true)], indirect, unlit: Math.max(0, all.length - MOST_LIT) }];
    }),
  );
}
