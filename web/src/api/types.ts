import type { components } from "./schema";

type Schemas = components["schemas"];

export type Affected = Schemas["Affected"];
export type Correction = Schemas["Correction"];
export type Description = Schemas["Description"];
export type Diagnosis = Schemas["Diagnosis"];
export type Difference = Schemas["Difference"];
export type Edge = Schemas["Edge"];
export type GraphNode = Schemas["GraphNode"];
export type Identity = Schemas["Identity"];
export type InheritedTag = Schemas["InheritedTag"];
export type LinkDetails = Schemas["LinkDetails"];
export type Incident = Schemas["Incident"];
export type MutedAsset = Schemas["MutedAsset"];
export type Neighbourhood = Schemas["Neighbourhood"];
export type Overview = Schemas["Overview"];
export type Problem = Schemas["Error"];
export type RunSummary = Schemas["RunSummary"];
export type SearchHit = Schemas["SearchHit"];
export type SourceState = Schemas["SourceState"];
export type StatusReport = Schemas["Status"];
export type Suspect = Schemas["Suspect"];
export type Trace = Schemas["Trace"];
export type TwinGroup = Schemas["TwinGroup"];
export type Weakness = Schemas["Weakness"];
export type Direction = Trace["direction"];
