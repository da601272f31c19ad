import { createStore } from "../ui/drafts";

/** `hint` is that of a possible duplicate, which ends with its group's command. */
export type Task = { kind: "merge" | "delete" | "links"; asset: string; hint?: string };

/** The mend whose dialog is open. It is not a row's state, since the mend may take that row away. */
export const task = createStore<Task | null>(null);

export function closeTask() {
  task.set(null);
}
