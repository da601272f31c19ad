/** An FQN as people read it. docs/names.md has the syntax. */

import { sentence } from "./format";

const LABELS = new Map(
  Object.entries({
    abs: "Azure Storage",
    aws_glue: "Glue",
    bigquery: "BigQuery",
    custom: "Custom",
    dbfs: "DBFS",
    duckdb: "DuckDB",
    filesystem: "Files",
    gcs: "Cloud Storage",
    hdfs: "HDFS",
    hive_metastore: "Hive",
    looker_studio: "Looker Studio",
    mysql: "MySQL",
    postgresql: "PostgreSQL",
    powerbi: "Power BI",
    pubsub: "Pub/Sub",
    sftp: "SFTP",
    sqlite: "SQLite",
    sqlserver: "SQL Server",
  }),
);
const HUES = new Map(
  Object.entries({
    bigquery: 0,
    s3: 1,
    gcs: 2,
    looker: 3,
    looker_studio: 0,
    tableau: 4,
    powerbi: 1,
    metabase: 5,
    superset: 2,
    kafka: 4,
    postgresql: 5,
    sqlite: 6,
    custom: 6,
  }),
);
const HOLDS_PATHS = new Set(["s3", "gcs", "abs", "hdfs", "dbfs", "filesystem"]);
const BI_TOOLS = new Set(["looker", "tableau", "powerbi", "metabase", "superset", "looker_studio"]);
const PREFIX = /^(pubsub:(?:topic|subscription)|aws_glue:table|bigquery:(?:sharded|routine)|[a-z][a-z0-9_]*):(?!\/\/)/;
const SEGMENT = /`((?:[^`]|``)*)`(?=\.|$)|[^.]+/g;

const REPORT_ID = /^([0-9a-f]{8})(-[0-9a-f]+){4}$/;

export type Name = {
  platform: string;
  title: string;
  /** The platform, and the schema or bucket. */
  brief: string;
  /** The platform, and all that stands before the title. */
  whereabouts: string;
  likelyKind: string;
  /** The parts before the title, from the server or bucket inward. */
  parents: string[];
  isPath: boolean;
};

/** A BI tool's FQN is an id, so the name that the hub has `given` is used. */
export function nameOf(fqn: string, given?: string | null): Name {
  const prefix = PREFIX.exec(fqn)?.[0] ?? "";
  let platform = prefix.split(":")[0] || "custom";
  let parts = [...fqn.slice(prefix.length).matchAll(SEGMENT)].map((each) => each[1]?.replaceAll("``", "`") ?? each[0]);
  if (platform === "custom" && parts[0]) parts[0] = parts[0].replace(/^@/, "");
  const system = platform === "custom" && parts.length > 1 && /^(\w+):\/\/(.*)|^(looker_studio)$/.exec(parts[0] ?? "");
  if (system) {
    platform = system[1] ?? system[3] ?? platform;
    parts = [system[2] ?? "", ...parts.slice(1)].filter(Boolean);
  }
  const isPath = HOLDS_PATHS.has(platform) || Boolean(parts.at(-1)?.includes("/"));
  if (isPath) parts = parts.flatMap((part) => part.split("/")).filter(Boolean);
  const own = parts.length > 1 && parts.at(-1)?.startsWith("{date}") ? 2 : 1;
  const parents = parts.slice(0, -own);
  const above = [...parents];
  // A server's address is long, and says less than the database and schema on it.
  if (above.length > 1 && /:\d+$/.test(above[0] ?? "")) above.shift();
  const title = (BI_TOOLS.has(platform) && given) || parts.slice(-own).join("/") || fqn;
  const isShown =
    BI_TOOLS.has(platform) && !/^(view|explore|field|model|dataset|datasource|table)/.test(parts[0] ?? "");
  const under = (place?: string) => [platformLabel(platform), place].filter(Boolean).join(" · ");
  return {
    ...{ platform, parents, isPath },
    title: platform === "looker_studio" ? title.replace(REPORT_ID, "Report $1") : title,
    brief: under(isPath && platform !== "filesystem" ? above[0] : above.at(-1)?.split("/").at(-1)),
    whereabouts: under(above.join(isPath ? "/" : ".")),
    likelyKind: isPath ? "file" : /^(kafka|pubsub)/.test(platform) ? "topic" : isShown ? "report" : "table",
  };
}

/** Its FQN is an id, and the hub may know its title. */
export function isOfBiTool(fqn: string): boolean {
  return BI_TOOLS.has(nameOf(fqn).platform);
}

export function titleOf(fqn: string, column?: string | null): string {
  return nameOf(fqn).title + (column && column !== "*" ? `.${column}` : "");
}

export function platformLabel(platform: string): string {
  return LABELS.get(platform) ?? sentence(platform);
}

export function hueOf(platform: string): number {
  return HUES.get(platform) ?? [...platform].reduce((sum, letter) => sum + letter.charCodeAt(0), 0) % 6;
}

export function jobTitle(job: string): string {
  return job.replace(/^([\w+-]+:\/\/)?[^/]*\/(?=.)/, "");
}

export function ownerName(owner: string): string {
  return owner.replace(/\s*<[^<>]*>$/, "") || owner;
}

/** A whole FQN for reading, without the backticks that quote its segments. */
export function unquoted(fqn: string): string {
  return fqn.replace(/`(`?)/g, "$1");
}
