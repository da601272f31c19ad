/** State that outlives the components that show it. */

import { useSyncExternalStore } from "react";

export function createStore<Value>(value: Value) {
  const listeners = new Set<() => void>();
  const get = () => value;
  function set(next: Value) {
    value = next;
    for (const notify of listeners) notify();
  }
  function subscribe(notify: () => void) {
    listeners.add(notify);
    return () => listeners.delete(notify);
  }
  return { get, set, subscribe };
}

const KEY = `headwater-drafts ${location.pathname}`;

function saved(): Record<string, unknown> {
  try {
    return JSON.parse(sessionStorage.getItem(KEY) ?? "{}");
  } catch {
    return {};
  }
}

const drafts = createStore(saved());
drafts.subscribe(() => {
  try {
    const text = JSON.stringify(drafts.get());
    if (text === "{}") sessionStorage.removeItem(KEY);
    else sessionStorage.setItem(KEY, text);
  } catch {
    // A browser may refuse storage, and drafts then last until a reload.
  }
});

export function dropDrafts() {
  drafts.set({});
}

/** What is typed and not yet saved. It stays in this tab, even past an expired token, until it is unset or dropped. */
export function useDraft<Draft>(...about: (string | undefined)[]) {
  const key = JSON.stringify(about);
  const draft = useSyncExternalStore(drafts.subscribe, () => drafts.get()[key] as Draft | undefined);
  return [draft, (next: Draft | undefined) => drafts.set({ ...drafts.get(), [key]: next })] as const;
}
