import { NO_PATH, type Note, notesOf } from "../graph/notes";
import { change, usePlace } from "../shell/place";
import { useNames } from "../text/useNames";
import type { Drawing } from "./LineageView";
import { TimeNotice } from "./TimeNotice";

/** Says whenever the view is not the whole of the present, with the way back. */
export function Notices({ drawing }: { drawing?: Drawing }) {
  const { to } = usePlace();
  const name = useNames(drawing ? [] : [to]);
  const asked: Note[] = to ? [{ text: `The path to ${name(to)}`, action: NO_PATH }] : [];
  return (
    <>
      <TimeNotice />
      {(drawing ? notesOf(drawing.lineage, drawing.scene) : asked).map(({ text, action }) => (
        <div key={text} className="notice" role="status">
          {text}
          {action && (
            <button type="button" className="text-button end" onClick={() => change(action.to)}>
              {action.label}
            </button>
          )}
        </div>
      ))}
    </>
  );
}
