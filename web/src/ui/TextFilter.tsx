import { useEffect, useState } from "react";
import { adjust, usePlace } from "../shell/place";
import { TYPING_PAUSE } from "./useSettled";

/** The address's `text`. The list follows once the typing pauses, so a long one never holds up a key. */
export function TextFilter({ label, placeholder }: { label: string; placeholder: string }) {
  const { text = "" } = usePlace();
  const [typed, setTyped] = useState<string>();
  useEffect(() => {
    if (typed === undefined) return;
    const timer = setTimeout(() => {
      adjust({ text: typed, offset: undefined });
      setTyped(undefined);
    }, TYPING_PAUSE);
    return () => clearTimeout(timer);
  }, [typed]);
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={placeholder}
      value={typed ?? text}
      onChange={(event) => setTyped(event.target.value)}
    />
  );
}
