import { History } from "lucide-react";
import { type FormEvent, useState } from "react";
import { change, type Place, UNSELECTED, usePlace, useTime } from "../shell/place";
import { DAY, day, timeText } from "../text/format";
import { exactly, faultOf, inUtc, shifted, type Time, type TimeFault } from "../text/period";
import { Menu } from "../ui/Menu";

const SPANS = { "A day": DAY, "A week": 7 * DAY, "A month": 30 * DAY };

/** The field holds whole seconds, and no zone. */
const asInput = (time = "") => time.replace(/(\.\d+)?Z$/, "");

function labelOf({ at, since, ever }: Time): string {
  if (since) return at ? `${day(since)} to ${day(at)}` : `Since ${day(since)}`;
  return at ? `${ever ? "Up to " : ""}${exactly(at)}` : ever ? "All time" : "Now";
}

export function TimeMenu() {
  const time = useTime();
  return (
    <Menu icon={History} label={labelOf(time)} isActive={Boolean(time.at || time.since || time.ever)}>
      {(close) => <TimeForm key={`${time.at} ${time.since}`} close={close} />}
    </Menu>
  );
}

function TimeForm({ close }: { close: () => void }) {
  const { view } = usePlace();
  const { at, since } = useTime();
  const [fault, setFault] = useState<TimeFault>();
  const isGraph = !view || view === "list";

  function travel(to: Place) {
    const found = faultOf({ at, since, ...to, ever: false });
    setFault(found);
    if (found) return;
    close();
    change({ ...UNSELECTED, ever: undefined, ...to });
  }

  function submit(event: FormEvent<HTMLFormElement>) {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    const typed = (name: string, was?: string) => {
      const text = `${form.get(name) ?? ""}`;
      return inUtc(text) === inUtc(asInput(was)) ? was : (inUtc(text) ?? (text || undefined));
    };
    travel({ at: typed("at", at), since: typed("since", since) });
  }

  const field = (name: "at" | "since", title: string, suffix: string, from?: string) => (
    <>
      <label>
        {title} (UTC)
        <input
          type="datetime-local"
          name={name}
          step={1}
          max="9999-12-31T23:59"
          defaultValue={asInput({ at, since }[name])}
        />
      </label>
      <div className="chips">
        {Object.entries(SPANS).map(([words, length]) => (
          <button
            key={words}
            type="button"
            className="chip"
            onClick={() => travel({ [name]: shifted(from ?? timeText(Date.now()), -length) })}
          >
            {words} {suffix}
          </button>
        ))}
      </div>
    </>
  );

  return (
    <form className="fields time-form" onSubmit={submit}>
      {field("at", "Show it as it was at", "ago")}
      {view === "why" && field("since", "It was last right at", "before", at)}
      {view !== "why" && (isGraph || since) && field("since", "Compare with", "before", at)}
      {fault && (
        <p role="alert" className="note bad">
          {fault.what} {fault.hint}
        </p>
      )}
      <div className="actions">
        <button type="submit" className="button primary">
          Show
        </button>
        {isGraph && (
          <button
            type="button"
            className="text-button end"
            onClick={() => travel({ at: undefined, since: undefined, ever: "1" })}
          >
            Every link there ever was
          </button>
        )}
      </div>
    </form>
  );
}
