import { History } from "lucide-react";
import type { FormEvent } from "react";
import { change, type Place, UNSELECTED, usePlace } from "../shell/place";
import { DAY, day, moment, parseTime, timeText } from "../text/format";
import { Menu } from "../ui/Menu";

const SPANS = { "A day": DAY, "A week": 7 * DAY, "A month": 30 * DAY };

function asInput(time: string | undefined): string {
  const milliseconds = parseTime(time ?? "").getTime();
  return Number.isNaN(milliseconds) ? "" : timeText(milliseconds).slice(0, -1);
}

export function TimeMenu() {
  const { at, since, ever, view } = usePlace();
  const label = at ? moment(at) : since ? `Since ${day(since)}` : ever ? "All time" : "Now";

  const compared = view === "why" ? "It was last right at" : "Compare with";
  return (
    <Menu icon={History} label={label} isActive={Boolean(at || since || ever)}>
      {(close) => {
        function travel(to: Place) {
          close();
          change({ ...UNSELECTED, ever: undefined, ...to });
        }
        function submit(event: FormEvent<HTMLFormElement>) {
          event.preventDefault();
          const form = new FormData(event.currentTarget);
          const time = (name: string) => (form.get(name) ? `${form.get(name)}Z` : undefined);
          travel({ at: time("at"), since: time("since") });
        }
        const field = (name: "at" | "since", title: string, suffix: string, from: () => number) => (
          <>
            <label>
              {title} (UTC)
              <input
                type="datetime-local"
                name={name}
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
                  onClick={() => travel({ [name]: timeText(from() - length) })}
                >
                  {words} {suffix}
                </button>
              ))}
            </div>
          </>
        );
        return (
          <form key={`${at} ${since}`} className="fields" onSubmit={submit}>
            {field("at", "Show it as it was at", "ago", Date.now)}
            {field("since", compared, "before", () => parseTime(at ?? "").getTime() || Date.now())}
            <div className="actions">
              <button type="submit" className="button primary">
                Show
              </button>
              {view !== "why" && (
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
      }}
    </Menu>
  );
}
