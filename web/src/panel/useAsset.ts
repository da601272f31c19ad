import { useRead } from "../api/queries";
import type { Description } from "../api/types";
import { useTime } from "../shell/place";

/** As it was at the time being viewed. */
export function useAsset(asset: string) {
  const { at, since, ever } = useTime();
  return useRead("show", { asset, runs: 30, at, ever: ever || Boolean(since) });
}

type Columns = Description["technical"]["columns"];

function flattened(columns: Columns, prefix = ""): { name: string; type: string | null }[] {
  return columns.flatMap(({ name, type, fields }) => [
    { name: prefix + name, type },
    ...flattened(fields, `${prefix}${name}.`),
  ]);
}

/** Nested ones by their dotted paths, each with what people have said of it. */
export function columnsOf({ technical, business }: Description) {
  const meanings = new Map(business.columns.map((meaning) => [meaning.name.toLowerCase(), meaning]));
  return flattened(technical.columns).map((column) => ({
    ...column,
    meaning: meanings.get(column.name.toLowerCase()),
  }));
}
