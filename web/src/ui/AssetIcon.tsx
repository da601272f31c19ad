import {
  Archive,
  Blend,
  Box,
  Brain,
  ChartColumn,
  ChartNoAxesColumnIncreasing,
  ChartPie,
  FileText,
  Grip,
  LayoutDashboard,
  type LucideIcon,
  Radio,
  Table2,
  Telescope,
} from "lucide-react";
import { hueOf, nameOf, platformLabel } from "../text/names";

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
const TOOLS = new Map<string, LucideIcon>(
  Object.entries({
    looker: Telescope,
    looker_studio: ChartPie,
    tableau: LayoutDashboard,
    powerbi: ChartNoAxesColumnIncreasing,
    metabase: Grip,
    superset: Blend,
  }),
);

/** Its shape is the asset's kind, or a dashboard's or a chart's tool. Its colour is the platform. */
export function AssetIcon({ fqn, kind }: { fqn: string; kind?: string }) {
  const { platform, likelyKind } = nameOf(fqn);
  const shape = kind ?? likelyKind;
  const Tool = shape === "report" || shape === "chart" ? TOOLS.get(platform) : undefined;
  const Icon = ICONS.get(shape) ?? Box;
  const tool = platformLabel(platform);
  return (
    <span className={`asset-icon hue-${hueOf(platform)}`} title={Tool ? [tool, kind ?? []].flat().join(" ") : kind}>
      {Tool ? <Tool role="img" aria-label={tool} /> : <Icon aria-hidden />}
    </span>
  );
}
