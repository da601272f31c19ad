import { useState } from "react";
import { around, go, select, usePlace } from "../shell/place";
import { plural } from "../text/format";
import { Clipped } from "../ui/Clipped";
import { same } from "./columns";
import { type Box, ROWS_IN_SIGHT } from "./scene";

/** Lit columns come first and never scroll, since lines end at them. */
export function NodeColumns({ box: { id, lit, columnLabels, unlit, indirect, others, isRoot } }: { box: Box }) {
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
      {isLit ? <span>{columnLabels[lit.indexOf(name)]}</span> : <Clipped text={name} />}
      <small>{type?.toLowerCase()}</small>
    </button>
  );
  return (
    <div className="node-columns">
      {lit.map((name) => row(name, null, true))}
      {unlit > 0 && (
        <button type="button" className="column lit" title="The panel lists them" onClick={() => select({})}>
          +{plural(unlit, "more column")}
        </button>
      )}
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
