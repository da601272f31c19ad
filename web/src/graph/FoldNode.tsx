import { Layers } from "lucide-react";
import type { Direction } from "../api/types";
import { select } from "../shell/place";
import { count as spelled } from "../text/format";

export function FoldNode({ fqn, direction, count }: { fqn: string; direction: Direction; count: number }) {
  return (
    <button type="button" className="fold" onClick={() => select({ node: fqn, fold: direction })}>
      <Layers aria-hidden />
      {spelled(count)} more {direction}
    </button>
  );
}
