/** Combines and compares a conversation's overrides with the agent's own settings. */
import { isJsonObject, type JsonObject, readJson, stringifyJson } from "../../api";
import type { Overrides } from "../../session";
import { jsonError } from "../../ui";
import type { Agent } from "../agents";

const SAVABLE = ["provider", "provider_protocol", "model", "system_prompt", "parameters", "tools"] as const;

/** Returns the overrides that differ from the agent's settings. */
export function differences(agent: Agent, overrides: Overrides): Overrides {
  const spelled = (value: unknown) => stringifyJson(value || null);
  const differing = SAVABLE.filter(
    (name) => overrides[name] != null && spelled(overrides[name]) !== spelled(agent[name]),
  );
  return Object.fromEntries(differing.map((name) => [name, overrides[name]]));
}

export const AS_THE_AGENT: Overrides = Object.fromEntries(SAVABLE.map((name) => [name, null]));

/** The API that an agent names is that of its present provider, so it does not outlast a change of provider. */
export function toSave(agent: Agent, overrides: Overrides): Partial<Agent> {
  const changes = differences(agent, overrides) as Partial<Agent>;
  if (!changes.provider) return changes;
  const hasRuntime = agent.url || agent.python || agent.protocol === "demo";
  const api = { provider_protocol: overrides.provider_protocol ?? null };
  return { ...changes, ...api, ...(hasRuntime ? {} : { protocol: null }) };
}

/** Each API has its own place for some parameters. The server takes any of them, and the first is the usual one. */
export type Places = readonly [string, ...string[]];

export function parameterAt(parameters: JsonObject, places: Places): unknown {
  const values = places.map((place) => {
    const [name = "", inner] = place.split(".");
    const value = parameters[name];
    return inner ? (isJsonObject(value) ? value[inner] : undefined) : value;
  });
  return values.find((value) => value != null);
}

/** Sets it in its usual place, and takes it out of the others. Undefined removes it. */
export function withParameter(parameters: JsonObject, places: Places, value: string | number | undefined): JsonObject {
  const next = { ...parameters };
  for (const place of places) {
    const [name = "", inner] = place.split(".");
    const holder = next[name];
    const rest = inner && isJsonObject(holder) ? Object.entries(holder).filter(([key]) => key !== inner) : [];
    if (rest.length) next[name] = Object.fromEntries(rest);
    else delete next[name];
  }
  return value === undefined ? next : { ...next, [places[0]]: value };
}

export function parsed<T>(text: string, blank: T): T {
  const reading = readJson(text);
  return reading.ok ? (reading.value as T) : blank;
}

export function toolsProblem(text: string): string | null {
  const problem = jsonError(text);
  if (problem) return problem;
  const tools = parsed<unknown>(text, []);
  if (!Array.isArray(tools)) return "It must be a list of tools, in [ ].";
  for (const [index, tool] of tools.entries()) {
    const which = `Tool ${index + 1}`;
    if (!isJsonObject(tool) || typeof tool.name !== "string" || !tool.name) return `${which} needs a "name".`;
    const unknown = Object.keys(tool).find((key) => !["name", "description", "parameters"].includes(key));
    if (unknown) return `${which} has "${unknown}". A tool has only name, description and parameters.`;
    if (typeof (tool.description ?? "") !== "string") return `${which} needs text as its "description".`;
    if (!isJsonObject(tool.parameters ?? {})) return `${which} needs a JSON Schema, in { }, as its "parameters".`;
  }
  return null;
}

/** A last message that the user could have typed becomes the turn's input, so that the chat can edit and rerun it. */
export function splitForRun(messages: JsonObject[]): { earlier: JsonObject[]; text: string } {
  const last = messages.at(-1);
  const isPlain = last?.role === "user" && Object.keys(last).length === 2;
  if (!isPlain || typeof last.content !== "string" || !last.content.trim()) return { earlier: messages, text: "" };
  return { earlier: messages.slice(0, -1), text: last.content };
}

/** Summarises in one line a message that is more than text. */
export function summaryOf(value: unknown): string {
  if (Array.isArray(value)) return value.map(summaryOf).filter(Boolean).join("  ");
  if (!isJsonObject(value)) return typeof value === "string" ? value : "";
  const call = isJsonObject(value.function) ? value.function : value;
  const given = call.arguments ?? call.input;
  if (given !== undefined) return `${call.name}(${typeof given === "string" ? given : stringifyJson(given)})`;
  return summaryOf([value.text, value.content, value.output, value.tool_calls]) || `[${value.type ?? "empty"}]`;
}
