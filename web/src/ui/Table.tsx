import { ArrowDown, ArrowUp, ChevronsUpDown } from "lucide-react";
import type { ReactNode } from "react";
import { adjust, usePlace } from "../shell/place";
import { Few } from "./parts";

export type Column<Row> = {
  title: string;
  cell: (row: Row) => ReactNode;
  /** What it sorts by. Without one it doesn't sort. */
  value?: (row: Row) => string | number;
  isNumber?: boolean;
};

const { compare } = new Intl.Collator("en", { numeric: true });

export function sorted<Row>(rows: Row[], columns: Column<Row>[], sort: string | undefined): Row[] {
  const value = columns.find((column) => column.title === sort?.replace(/^-/, ""))?.value;
  if (!value) return rows;
  const sign = sort?.startsWith("-") ? -1 : 1;
  return rows
    .map((row) => [value(row), row] as const)
    .sort(([a], [b]) => sign * (typeof a === "number" && typeof b === "number" ? a - b : compare(`${a}`, `${b}`)))
    .map(([, row]) => row);
}

type Props<Row> = { label: string; rows: Row[]; columns: Column<Row>[]; keyOf: (row: Row) => string; first?: number };

export function Table<Row>({ label, rows, columns, keyOf, first = 100 }: Props<Row>) {
  const { sort } = usePlace();
  const filled = columns.filter(({ cell, isNumber }) => isNumber || !rows.length || rows.some((row) => cell(row)));
  return (
    <Few items={sorted(rows, columns, sort)} first={first}>
      {(shown) => (
        <div className="table">
          <table aria-label={label}>
            <thead>
              <tr>
                {filled.map((column) => (
                  <Heading key={column.title} column={column} sort={sort} />
                ))}
              </tr>
            </thead>
            <tbody>
              {shown.map((row) => (
                <tr key={keyOf(row)}>
                  {filled.map((column) => (
                    <td key={column.title} data-title={column.title} className={column.isNumber ? "number" : undefined}>
                      {column.cell(row)}
                    </td>
                  ))}
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      )}
    </Few>
  );
}

function Heading<Row>({ column: { title, value, isNumber }, sort }: { column: Column<Row>; sort?: string }) {
  const order = sort === title ? "ascending" : sort === `-${title}` ? "descending" : undefined;
  return (
    <th scope="col" aria-sort={order} className={isNumber ? "number" : undefined}>
      {value ? (
        <button type="button" onClick={() => adjust({ sort: order === "ascending" ? `-${title}` : title })}>
          {title}
          {!order && <ChevronsUpDown aria-hidden />}
          {order === "ascending" && <ArrowUp aria-hidden />}
          {order === "descending" && <ArrowDown aria-hidden />}
        </button>
      ) : (
        title
      )}
    </th>
  );
}
