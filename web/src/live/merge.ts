// A turn arrives by several routes (the POST's answer, a fetch, the socket) and in any order.
import { replaceEqualDeep } from "@tanstack/react-query";
import type { Part, Turn, TurnDifferences } from "./types";

/** A call that the agent did not report, and that tracing saw. */
function isTraced(part: Part): boolean {
  return part.kind === "tool_call" && !!part.seen_by;
}

/** Picks the later of two copies of a turn. Unchanged parts keep their identity, so they are not rendered again. */
export function later(known: Turn, incoming: Turn): Turn {
  const knownEnded = known.status !== "running";
  const incomingEnded = incoming.status !== "running";
  // An ended turn wins whatever its event number, because after a crash the stored turn lags behind what was shown.
  const isLater = knownEnded === incomingEnded ? incoming.last_event_id >= known.last_event_id : incomingEnded;
  return replaceEqualDeep(known, isLater ? incoming : withTracedSteps(known, incoming));
}

/** Traced steps and their calls do not arrive as events, so an older copy of the turn may still have new ones. */
function withTracedSteps(known: Turn, older: Turn): Turn {
  const traced = new Map(older.steps.filter((step) => step.source !== "protocol").map((step) => [step.id, step]));
  if (traced.size === 0) return known;
  const ids = new Set(known.steps.map((step) => step.id));
  const added = [...traced.values()].filter((step) => !ids.has(step.id));
  // A traced step that the other copy lacks has been joined with another since.
  const kept = known.steps.flatMap((step) => traced.get(step.id) ?? (step.source === "protocol" ? step : []));
  const own = new Map(known.parts.filter((part) => !isTraced(part)).map((part) => [part.id, part]));
  const inOlder = new Set(older.parts.map((part) => part.id));
  const parts = [
    ...older.parts.flatMap((part) => (isTraced(part) ? part : (own.get(part.id) ?? []))),
    ...[...own.values()].filter((part) => !inOlder.has(part.id)),
  ];
  return { ...known, steps: [...kept, ...added], parts };
}

/** The first copy after subscribing has every field. */
export function withDifferences(last: Turn | undefined, fields: TurnDifferences): Turn {
  const list = <Item>(before: Item[] = [], items?: (Item | [number, number])[]): Item[] =>
    items?.flatMap((item) => (Array.isArray(item) ? before.slice(item[0], item[1]) : [item])) ?? before;
  return {
    ...last,
    ...fields,
    steps: list(last?.steps, fields.steps),
    parts: list(last?.parts, fields.parts),
    tool_calls: list(last?.tool_calls, fields.tool_calls),
  } as Turn;
}

export function withTurn(turns: Turn[], incoming: Turn): Turn[] {
  if (!turns.some((turn) => turn.id === incoming.id)) return [...turns, incoming];
  return turns.map((turn) => (turn.id === incoming.id ? later(turn, incoming) : turn));
}

/** Keeps the server's order, and appends the turns that began after it answered. */
export function withFetched(turns: Turn[], fetched: Turn[]): Turn[] {
  const rest = new Map(turns.map((turn) => [turn.id, turn]));
  const merged = fetched.map((incoming) => {
    const known = rest.get(incoming.id);
    rest.delete(incoming.id);
    return known ? later(known, incoming) : incoming;
  });
  return [...merged, ...rest.values()];
}

/** Only the newest turn can be running, and every parent exists. If not, something was missed. */
export function hasGap(turns: Turn[]): boolean {
  const ids = new Set(turns.map((turn) => turn.id));
  return turns.some(
    (turn, index) =>
      (turn.status === "running" && index < turns.length - 1) || (turn.parent_id !== null && !ids.has(turn.parent_id)),
  );
}
