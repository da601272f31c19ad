const context = document.createElement("canvas").getContext("2d");

export function textWidth(text: string, size: number, weight = 400, family = '"Inter Variable", sans-serif'): number {
  if (!context) return text.length * size * 0.6;
  context.font = `${weight} ${size}px ${family}`;
  return context.measureText(text).width;
}
