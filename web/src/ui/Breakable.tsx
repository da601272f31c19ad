import { Fragment } from "react";

/** Text whose names wrap between their parts, rather than inside one. Times and numbers stay whole. */
export function Breakable({ text }: { text: string }) {
  const parts = [...text.matchAll(/.+?(?:[./:](?=\p{L})|_+|$)/gsu)];
  if (parts.length < 2) return text;
  return (
    <span>
      {parts.map((part) => (
        <Fragment key={part.index}>
          {part[0]}
          <wbr />
        </Fragment>
      ))}
    </span>
  );
}
