import { useEffect, useState } from "react";

export const TYPING_PAUSE = 150;

/** The text as it was when the typing last paused. */
export function useSettled(text: string): string {
  const [settled, setSettled] = useState(text);
  useEffect(() => {
    const timer = setTimeout(setSettled, TYPING_PAUSE, text);
    return () => clearTimeout(timer);
  }, [text]);
  return settled;
}
