import { useEffect, useRef } from "react";
import { AssetPicker } from "../ui/AssetPicker";
import { go } from "./place";

function isTyping(target: EventTarget | null) {
  return target instanceof HTMLElement && target.matches("input, textarea, select");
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
        placeholder="Search tables, columns, reports and jobs"
        columnOf={(hit) => hit.column ?? undefined}
        onPick={(asset, column) => go({ asset, column })}
        onJob={(job) => go({ job })}
        onText={(text) => go({ page: "browse", text })}
        textLabel={(_, total) => (total ? "See all results" : null)}
      />
      <kbd aria-hidden>/</kbd>
    </search>
  );
}
