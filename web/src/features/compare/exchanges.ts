/** Turns in, comparable rows out. */
import { isJsonObject, readJson, stringifyJson } from "../../api";
import type { ToolCallPart, Turn } from "../../live";

/** One message and the whole reply to it, over any pauses. */
export type Exchange = {
  turnId: string;
  startedAt: string;
  prompt: string;
  message: string;
  status: Turn["status"];
  error: string | null;
  text: string;
  calls: string[];
  latency: number | null;
  tokens: number | null;
  cost: number | null;
  isEstimate: boolean;
};

/** One unknown part makes the total unknown. */
function total(figures: (number | null | undefined)[]): number | null {
  return figures.reduce<number | null>((sum, figure) => (sum === null || figure == null ? null : sum + figure), 0);
}

/** With its arguments in order of name, so that equal calls read the same. */
function spelled(call: ToolCallPart): string {
  const reading = readJson(call.text);
  if (!reading.ok || !isJsonObject(reading.value)) return `${call.name}(${call.text})`;
  const named = Object.entries(reading.value).sort(([a], [b]) => (a < b ? -1 : 1));
  return `${call.name}(${named.map(([name, value]) => `${name}: ${stringifyJson(value)}`).join(", ")})`;
}

function exchange(first: Turn, turns: Turn[]): Exchange {
  const last = turns.at(-1) ?? first;
  const parts = turns.flatMap((turn) => turn.parts);
  // A turn that only paused for the user called no model.
  const charged = turns.filter((turn) => turn === last || turn.usage || turn.parts.some((part) => part.kind !== "log"));
  return {
    turnId: last.id,
    startedAt: first.started_at,
    prompt: typeof first.agent.system_prompt === "string" ? first.agent.system_prompt : "",
    message: first.input.text,
    status: last.status,
    error: last.error?.message ?? null,
    text: parts.flatMap((part) => (part.kind === "text" && part.text.trim() ? [part.text] : [])).join("\n\n"),
    calls: parts.flatMap((part) => (part.kind === "tool_call" && !part.continued ? [spelled(part)] : [])),
    latency: total(turns.map((turn) => turn.latency_ms)),
    tokens: total(charged.flatMap(({ usage }) => [usage?.input_tokens, usage?.output_tokens])),
    cost: total(charged.map((turn) => turn.cost_usd)),
    isEstimate: charged.some((turn) => turn.cost_source === "price_table"),
  };
}

export function exchangesOf(branch: Turn[]): Exchange[] {
  const groups: [Turn, ...Turn[]][] = [];
  for (const turn of branch) {
    const open = turn.input.answers?.length ? groups.at(-1) : undefined;
    if (open) open.push(turn);
    else groups.push([turn]);
  }
  return groups.map((turns) => exchange(turns[0], turns));
}

export type Row = { key: string; cells: (Exchange | undefined)[] };

/** A row for each message, with a gap where a column has not had it. */
export function byMessage(columns: Exchange[][]): Row[] {
  const rows = new Map<string, Row & { startedAt: string }>();
  for (const [index, exchanges] of columns.entries()) {
    const seen = new Map<string, number>();
    for (const each of exchanges) {
      seen.set(each.message, (seen.get(each.message) ?? 0) + 1);
      const key = `${seen.get(each.message)} ${each.message}`;
      const row = rows.get(key) ?? { key, startedAt: each.startedAt, cells: columns.map(() => undefined) };
      row.cells[index] = each;
      rows.set(key, row);
    }
  }
  return [...rows.values()].sort((a, b) => (a.startedAt < b.startedAt ? -1 : 1));
}

/** For branches, whose messages may have been edited. */
export function byPosition(columns: Exchange[][]): Row[] {
  const length = Math.max(0, ...columns.map((exchanges) => exchanges.length));
  return Array.from({ length }, (_, at) => ({ key: String(at), cells: columns.map((exchanges) => exchanges[at]) }));
}
