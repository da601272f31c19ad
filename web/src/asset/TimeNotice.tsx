import { ChevronLeft, ChevronRight } from "lucide-react";
import { change, NOW, usePlace, useTime } from "../shell/place";
import { DAY, parseTime } from "../text/format";
import { exactly, faultOf, periodInWords, shifted, type Time } from "../text/period";
import { IconButton } from "../ui/IconButton";

/** A view that takes one moment says which it took, if it was given a period. */
function inWords(time: Time, view: string | undefined): string {
  const { at, since, ever } = time;
  const end = at ? `As it was on ${exactly(at)}` : "As it is now";
  if (view === "impact" && since) return `${end}. Impact can't show the changes since ${exactly(since)}.`;
  if (view === "impact" && ever) return `${end}. Impact can't be shown for all time.`;
  if (view === "explain" && (since || ever)) return `${end}. A formula is of one moment, not of a period.`;
  if (since) return `${view === "why" ? "Causes" : "Changes"} ${periodInWords(time)}`;
  if (!ever) return end;
  const links = `Every link there ever was${at ? `, up to ${exactly(at)}` : ""}`;
  return view === "why" ? `${links}. The causes are only those of the latest data.` : links;
}

/** Says whenever a view of an asset is not of the present, with the way back. */
export function TimeNotice() {
  const { view } = usePlace();
  const time = useTime();
  const { at, since, ever } = time;
  if (!at && !since && !ever) return null;
  const [earlier, later] = at ? [shifted(at, -DAY), shifted(at, DAY)] : [];
  return (
    <div className="notice time-notice" role="status">
      <span>{inWords(time, view)}</span>
      {later && (
        <>
          <IconButton
            icon={ChevronLeft}
            label="A day earlier"
            disabled={Boolean(faultOf({ at: earlier, since }))}
            onClick={() => change({ at: earlier })}
          />
          <IconButton
            icon={ChevronRight}
            label="A day later"
            onClick={() => change({ at: parseTime(later).getTime() < Date.now() ? later : undefined })}
          />
        </>
      )}
      <button type="button" className="text-button end" onClick={() => change(NOW)}>
        Back to now
      </button>
    </div>
  );
}
