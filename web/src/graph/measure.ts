const context = document.createElement("canvas").getContext("2d");

export function textWidth(text: string, size: number, weight = 400, family = '"Inter Variable", sans-serif'): number {
  if (!context) return text.length * size * 0.6;
  context.font = `${weight} ${size}px ${family}`;
  return context.measureText(text).width;
}

type Style = { size: number; weight?: number; rivals?: string[] };

/** Cut in the middle, if it must be. It keeps the part where it first differs from the most alike of its rivals. */
export function cut(text: string, room: number, { size, weight, rivals = [] }: Style): string {
  const fits = (shown: string) => textWidth(shown, size, weight) <= room;
  if (fits(text)) return text;
  const letters = [...text];
  const others = rivals.filter((rival) => rival !== text).map((rival) => [...rival]);
  const differsAt = Math.max(0, ...others.map((other) => letters.findIndex((letter, at) => letter !== other[at])));
  const part = (from: number, to?: number) => letters.slice(from, to).join("");
  for (let kept = Math.min(letters.length - 1, Math.ceil(room / 3)); kept > 5; kept--) {
    const [half, third] = [Math.floor(kept / 2), Math.floor(kept / 3)];
    const from = differsAt - Math.floor(third / 2);
    const isLost = differsAt >= half - 2 && differsAt < letters.length - half;
    const shown = isLost
      ? `${part(0, third)}…${part(from, from + third)}…${part(-third)}`
      : `${part(0, half)}…${part(-half)}`;
    if (fits(shown)) return shown;
  }
  return `${part(0, 2)}…${part(-2)}`;
}
