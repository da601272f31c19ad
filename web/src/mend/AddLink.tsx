import { useMutation } from "@tanstack/react-query";
import { useCallback } from "react";
import { HubError } from "../api/client";
import { cache, question } from "../api/queries";
import { namesAmong } from "../text/shortest";
import { AssetPicker } from "../ui/AssetPicker";
import { Refusal } from "../ui/states";
import { linking, restoring, useMend } from "./useMend";

type Props = {
  label: string;
  endsWith: (other: string) => { source: string; target: string };
  /** Undefined closes it. */
  draft: readonly [string, (text: string | undefined) => void];
};

export function AddLink({ label, endsWith, draft: [text, setText] }: Props) {
  const mending = useMend();
  const focus = useCallback((input: HTMLInputElement | null) => input?.focus(), []);

  async function link(other: string) {
    const ends = endsWith(other);
    const details = await cache.fetchQuery({ ...question("link-details", ends), staleTime: 0 }).catch((error) => {
      if (error instanceof HubError && error.problem.kind === "NotFoundError") return null; // a new asset
      throw error;
    });
    const { source, target } = details ?? ends;
    const name = namesAmong([source, target]);
    const [what, after] = [`${name(source)} → ${name(target)}`, () => setText(undefined)];
    if (details?.linked.length) throw new Error(`${what} is linked by hand already.`);
    const corrections = details?.corrections ?? [];
    const removal = corrections.find((each) => each.removed && !each.source_column);
    await mending.mutateAsync(
      removal
        ? {
            ...restoring(removal, details?.edits),
            done: `Restored ${what}, as it was.`,
            after,
          }
        : {
            ...linking({ kind: "edge", name: source, other: target }, corrections, details?.edits),
            done: `Linked ${what}.${corrections.some((each) => each.hidden && !each.source_column) ? " It was hidden, and shows again." : ""}`,
            after,
          },
    );
  }

  const adding = useMutation({ mutationFn: link });
  return (
    <>
      <AssetPicker
        ref={focus}
        label={label}
        placeholder="Find an asset, or name a new one"
        isStrict
        draft={[
          text,
          (typed) => {
            adding.reset();
            setText(typed);
          },
        ]}
        onPick={(other) => adding.mutate(other)}
        onText={adding.mutate}
        textLabel={(typed) => `Link “${typed}” as typed`}
      />
      <Refusal error={adding.error} />
    </>
  );
}
