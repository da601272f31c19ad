import { Archive, Box, Brain, ChartColumn, FileText, type LucideIcon, Radio, Table2 } from "lucide-react";
import { hueOf, nameOf } from "../text/names";

const ICONS = new Map<string, LucideIcon>(
  Object.entries({
    table: Table2,
    file: FileText,
    bucket: Archive,
    topic: Radio,
    report: ChartColumn,
    chart: ChartColumn,
    model: Brain,
  }),
);

/** Its shape is the asset's kind, and its colour the platform. */
export function AssetIcon({ fqn, kind }: { fqn: string; kind?: string }) {
  const name = nameOf(fqn);
  const Icon = ICONS.get(kind ?? name.likelyKind) ?? Box;
  return (
    <span className={`asset-icon hue-${hueOf(name.platform)}`} title={kind}>
      <Icon aria-hidden />
    </span>
  );
}
