import { useRead } from "../api/queries";
import type { Description } from "../api/types";
import { usePlace, useTime } from "../shell/place";
import { exactly } from "../text/period";
import { Owners } from "../ui/parts";

/** Says what time an asset's details are of, and which of them the hub knows only as they are today. */
export function PastNote({ shown }: { shown?: Description }) {
  const { at, since, ever } = useTime();
  const { view } = usePlace();
  const today = useRead("show", at && shown ? { asset: shown.fqn, runs: 0, ever: true } : null).data?.business.owners;
  if (!at) return ever || (since && view !== "why") ? <p className="note">These details are today's.</p> : null;
  return (
    <p className="note">
      As it was on {exactly(at)}. A producer's description, and who reads it, are today's.
      {today && today.length > 0 && today.join() !== shown?.business.owners.join() && (
        <>
          {" "}
          Today it belongs to <Owners owners={today} />.
        </>
      )}
    </p>
  );
}
