/** Every request that the page makes. Addresses are relative, so it works under a proxy's prefix. */

import type { operations } from "./schema";
import { savedToken } from "./token";
import type { Identity, Problem } from "./types";

type Json<Message> = Message extends { content: { "application/json": infer Body } } ? Body : never;
type Hyphenated<Name> = Name extends `${infer Head}_${infer Tail}` ? `${Head}-${Tail}` : Name;
type Readings = {
  [Id in keyof operations as Id extends `get_${infer Name}` ? Hyphenated<Name> : never]: operations[Id];
};

export type Reading = keyof Readings;
export type Arguments<Name extends Reading> = NonNullable<Readings[Name]["parameters"]["query"]>;
export type Answer<Name extends Reading> = Json<Readings[Name]["responses"][200]>;
export type Editing = "annotate" | "link" | "alias" | "delete" | "acknowledge" | "mute" | "unmute";
export type Edit<Name extends Editing> = Partial<Json<operations[Name]["requestBody"]>>;

export class HubError extends Error {
  constructor(
    readonly problem: Pick<Problem, "what"> & Partial<Problem>,
    readonly isPassing: boolean,
  ) {
    super(problem.what);
  }
}

export function isSignedOut(error: unknown): error is HubError {
  return error instanceof HubError && error.problem.kind === "UnauthorizedError";
}

export function isConflict(error: unknown): boolean {
  return error instanceof HubError && error.problem.kind === "ConflictError";
}

async function request(route: string, options: RequestInit, token = savedToken()): Promise<Response> {
  const headers = new Headers(options.headers);
  if (token) headers.set("Authorization", `Bearer ${token}`);
  let response: Response;
  try {
    response = await fetch(`api/v1/${route}`, { ...options, headers });
  } catch (error) {
    if (options.signal?.aborted) throw error;
    throw new HubError({ what: "The hub can't be reached.", hint: "Check that `headwater serve` is running." }, true);
  }
  if (response.ok) return response;
  const unexplained = { what: `The hub answered with status ${response.status}.`, hint: "Its log may say why." };
  const reply = await response.json().catch(() => null);
  throw new HubError(reply?.error ?? unexplained, response.status === 503);
}

async function post(route: string, body: unknown, signal?: AbortSignal) {
  const headers = { "Content-Type": "application/json" };
  return (await request(route, { method: "POST", headers, body: JSON.stringify(body), signal })).json();
}

export async function whoami(token = savedToken()): Promise<Identity> {
  return (await request("whoami", { cache: "no-store" }, token)).json();
}

export function read<Name extends Reading>(name: Name, given: object, signal?: AbortSignal): Promise<Answer<Name>> {
  return post(name, given, signal);
}

export function edit<Name extends Editing>(
  name: Name,
  given: Edit<Name>,
): Promise<Json<operations[Name]["responses"][200]>> {
  return post(name, given);
}

export async function receipt(given: { asset: string; format: "html" | "json"; at?: string }): Promise<Blob> {
  const query = new URLSearchParams(Object.entries(given).filter(([, value]) => value));
  return (await request(`receipt?${query}`, {})).blob();
}
