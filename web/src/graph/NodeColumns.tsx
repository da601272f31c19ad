import { useState } from "react";
import { around, go, usePlace } from "../shell/place";
import { type Box, ROWS_IN_SIGHT, same } from "./scene";

/** Lit columns come first and never scroll, since lines end at them. */
export function NodeColumns({ box: { id, lit, indirect, others, isRoot } }: { box: Box }) {
  const place = usePlace();
  const [text, setText] = useState("");
  const row = (name: string, type: string | null, isLit: boolean) => (
    <button
      key={name}
      type="button"
      className={isLit ? `column lit${indirect.includes(name) ? " indirect" : ""}` : "column"}
      aria-current={isLit && isRoot && same(name, place.column)}
      title={`Follow ${name}`}
      onClick={() => go({ ...around(place, id, name), direct: place.direct })}
    >
      <span>{name}</span>
      <small>{type?.toLowerCase()}</small>
    </button>
  );
  return (
    <div className="node-columns">
      {lit.map((name) => row(name, null, true))}
      {others && others.length > ROWS_IN_SIGHT && (
        <input
          className="nopan"
          aria-label="Find a column"
          placeholder={`Find among ${others.length} columns`}
          value={text}
          onChange={(event) => setText(event.target.value)}
        />
      )}
      <div className={others && others.length > ROWS_IN_SIGHT ? "nowheel nopan" : undefined}>
        {others
          ?.filter(({ name }) => name.toLowerCase().includes(text.toLowerCase()))
          .map(({ name, type }) => row(name, type, false))}
        {others?.length === 0 && !lit.length && <p>No column is known.</p>}
      </div>
    </div>
  );
}
