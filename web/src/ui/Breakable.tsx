import { Fragment } from "react";

/** A long name that wraps between its parts, rather than inside one. */
export function Breakable({ text }: { text: string }) {
  return [...text.matchAll(/[^./_:]+[./_:]*|[./_:]+/g)].map((part) => (
    <Fragment key={part.index}>
      {part[0]}
      <wbr />
    </Fragment>
  ));
}
