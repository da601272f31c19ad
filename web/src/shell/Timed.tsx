import { CalendarX } from "lucide-react";
import type { ReactNode } from "react";
import { faultOf, periodInWords, type TimeFault } from "../text/period";
import { Empty } from "../ui/states";
import { change, NOW, type Place, usePlace, useTime } from "./place";
import "../styles/time.css";

/** Draws a page only at a sound time, and says so where the page shows the present whatever the time. */
export function Timed({ children }: { children: ReactNode }) {
  const { asset, page, job, run } = usePlace();
  const time = useTime();
  const fault = faultOf(time);
  if (fault) return <BadTime fault={fault} />;
  const period = !asset && (page || job || run) && periodInWords(time);
  return (
    <>
      {period && (
        <div className="notice" role="status">
          This page is today's. Assets are still shown {period}.
          <button type="button" className="text-button end" onClick={() => change(NOW)}>
            Back to now
          </button>
        </div>
      )}
      {children}
    </>
  );
}

function BadTime({ fault: { what, hint, field, isReversed } }: { fault: TimeFault }) {
  const { at, since } = useTime();
  const way = (label: string, to: Place) => (
    <button type="button" className="button" onClick={() => change(to)}>
      {label}
    </button>
  );
  return (
    <div role="alert" className="failure bad-time">
      <title>Headwater</title>
      <Empty icon={CalendarX} title={what} isPage>
        {hint}
        <div className="actions">
          {isReversed && way("Swap the two times", { at: since, since: at })}
          {!isReversed && at && since && way("Leave that time out", { [field]: undefined })}
          {way("Back to now", NOW)}
        </div>
      </Empty>
    </div>
  );
}
