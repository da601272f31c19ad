import { useEffect, useRef } from "react";
import { cache, useRead } from "../api/queries";

const POLL = 2_000;
/** An asset becomes late with no news at all. */
const LONGEST_WAIT = 60_000;
/** Reading again takes at most a tenth of the hub's time. */
const REST_FACTOR = 10;
const UNTOUCHED: unknown[] = ["whoami", "log-position"];

/** Keeps the screen current. A load of many events is read once, when the log has come to rest. */
export function useNews() {
  const position = useRead("log-position", {}, { refetchInterval: POLL });
  const sources = useRead("sources", {}, { refetchInterval: 5 * POLL });
  const failing = sources.data?.flatMap((each) => (each.error || each.is_behind ? [each.name, each.error] : []));
  // A hub that stops answering is news too, or the last calm check would stay on the screen.
  const mark = position.isPending || sources.isPending ? undefined : `${position.data} ${position.isError} ${failing}`;
  const polledAt = Math.max(position.dataUpdatedAt, position.errorUpdatedAt);
  const last = useRef({ shown: mark, polled: mark, readAt: Date.now(), restUntil: 0 }).current;

  useEffect(() => {
    if (!mark || !polledAt) return;
    last.shown ??= mark;
    const now = Date.now();
    const isDue = (mark === last.polled && mark !== last.shown) || now - last.readAt > LONGEST_WAIT;
    last.polled = mark;
    if (!isDue || now < last.restUntil || cache.isFetching({ queryKey: ["status"] })) return;
    Object.assign(last, { shown: mark, readAt: now, restUntil: Number.POSITIVE_INFINITY });
    void cache.invalidateQueries({ predicate: ({ queryKey }) => !UNTOUCHED.includes(queryKey[0]) }).then(() => {
      last.restUntil = Date.now() + REST_FACTOR * (Date.now() - now);
    });
  }, [mark, polledAt, last]);

  return { position, sources };
}
