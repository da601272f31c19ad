import { useEffect, useRef } from "react";
import type { SearchHit } from "../api/types";
import { AssetPicker } from "../ui/AssetPicker";
import { go } from "./place";

function isTyping(target: EventTarget | null) {
  return target instanceof HTMLElement && target.matches("input, textarea, select");
}

/** The column that the text names, if the asset's own name doesn't account for all of it. */
export function columnMeant(hit: SearchHit, text: string): string | undefined {
  const words = text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
  const beyond = words.filter((word) => !hit.fqn.toLowerCase().includes(word));
  const fitting = hit.columns.filter((name) => beyond.every((word) => name.toLowerCase().includes(word)));
  return beyond.length ? fitting.toSorted((a, b) => a.length - b.length)[0] : undefined;
}

export function SearchBox({ isLarge = false }) {
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    function onKey(event: KeyboardEvent) {
      const hasModifier = event.ctrlKey || event.metaKey;
      if (hasModifier ? event.key !== "k" : event.key !== "/" || isTyping(event.target)) return;
      event.preventDefault();
      input.current?.focus();
      input.current?.select();
    }
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);

  return (
    <search className={isLarge ? "search large" : "search"}>
      <AssetPicker
        ref={input}
        label="Search"
        placeholder="Search tables, columns, files and reports"
        columnOf={columnMeant}
        onPick={(asset, column) => go({ asset, column })}
        onText={(text) => go({ page: "browse", text })}
        textLabel={(_, total) => (total ? "See all results" : null)}
      />
      <kbd aria-hidden>/</kbd>
    </search>
  );
}
