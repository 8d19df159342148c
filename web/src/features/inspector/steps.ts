/** Arranges a turn's steps as a tree on one time axis. It avoids recursion, because a chain may be thousands deep. */
import { readJson } from "../../api";
import type { Step, Turn } from "../../live";
import { formatDuration } from "../../ui/format";

export type Row = { step: Step; depth: number; parentId: string | null; childCount: number };

const HTTP_SPAN_NAME =
  /^(HTTP )?(GET|POST|PUT|PATCH|DELETE|OPTIONS|HEAD)\b| (http|websocket) (send|receive)$|^fastapi\./;

/** Spans of web frameworks and HTTP clients, which say nothing about the agent unless they failed. */
export function isHttpSpan(step: Step): boolean {
  return step.source === "span" && step.kind === "other" && !step.error && HTTP_SPAN_NAME.test(step.name);
}

function byStart(a: Step, b: Step): number {
  return Number(a.started_at > b.started_at) - Number(a.started_at < b.started_at);
}

/** Orders steps depth first and oldest first. The children of a hidden step move up to its parent. */
export function outline(steps: Step[], hidden: (step: Step) => boolean = () => false): Row[] {
  const known = new Set(steps.map((step) => step.id));
  const children = new Map<string | null, Step[]>();
  const byTime = steps.toSorted(byStart);
  for (const step of byTime) {
    const parentId = step.parent_id && known.has(step.parent_id) ? step.parent_id : null;
    if (!children.get(parentId)?.push(step)) children.set(parentId, [step]);
  }
  const rows: Row[] = [];
  const seen = new Set<string>();
  // Every step is also tried as a root, so that steps whose parents form a cycle are still listed.
  for (const top of [...(children.get(null) ?? []), ...byTime]) {
    const stack: [Step, Row | null][] = [[top, null]];
    for (let next = stack.pop(); next; next = stack.pop()) {
      const [step, parent] = next;
      if (seen.has(step.id)) continue;
      seen.add(step.id);
      let holder = parent;
      if (!hidden(step)) {
        holder = { step, depth: parent ? parent.depth + 1 : 0, parentId: parent?.step.id ?? null, childCount: 0 };
        rows.push(holder);
        if (parent) parent.childCount += 1;
      }
      for (const child of children.get(step.id)?.toReversed() ?? []) stack.push([child, holder]);
    }
  }
  return rows;
}

/** Oldest first, with no nesting, since their parents may not be among them. */
export function foundRows(steps: Step[], found: ReadonlyMap<string, unknown>): Row[] {
  const listed = steps.filter(({ id }) => found.has(id)).sort(byStart);
  return listed.map((step) => ({ step, depth: 0, parentId: null, childCount: 0 }));
}

export function withoutCollapsed(rows: Row[], collapsed: ReadonlySet<string>): Row[] {
  let below = Infinity;
  return rows.filter((row) => {
    if (row.depth > below) return false;
    below = collapsed.has(row.step.id) ? row.depth : Infinity;
    return true;
  });
}

/** Returns milliseconds since 1970, with the fraction that `Date.parse` drops. */
export function startOf(step: Step): number {
  return Date.parse(step.started_at) + Number(/\.\d{3}(\d{3})Z$/.exec(step.started_at)?.[1] ?? 0) / 1000;
}

export function endOf(step: Step, now: number): number {
  return step.duration_ms == null ? Math.max(now, startOf(step)) : startOf(step) + step.duration_ms;
}

export function isRunning(step: Step, turn: Turn): boolean {
  return step.duration_ms == null && !step.error && turn.status === "running";
}

/** The time that these steps took together. A tool that is known only from model calls has an upper bound. */
export function timeOf(steps: Step[]): string {
  if (steps.some((step) => step.duration_ms == null)) return formatDuration(null);
  const total = formatDuration(steps.reduce((sum, step) => sum + (step.duration_ms ?? 0), 0));
  return steps.some((step) => step.estimated) ? `≤ ${total}` : total;
}

/** The last model call is the default, because its request contains everything that came before it. */
export function defaultStep(steps: Step[]): Step | undefined {
  return steps.findLast((step) => step.kind === "model") ?? steps[0];
}

const numbers = new WeakMap<Step[], Map<string, number>>();

/** Model calls mostly share one name, so they are known by their number in the turn. */
export function callNumbers(steps: Step[]): Map<string, number> {
  const known =
    numbers.get(steps) ??
    new Map(
      steps
        .filter(({ kind }) => kind === "model")
        .sort(byStart)
        .map(({ id }, index) => [id, index + 1]),
    );
  numbers.set(steps, known);
  return known;
}

/** What the chat already knows of a step's outcome. */
export function outcomeInChat(step: Step, turn: Turn): string | null {
  const parts = turn.parts.filter((part) => part.step_id === step.id);
  const call = parts.find((part) => part.kind === "tool_call");
  return call?.result ?? (parts.flatMap((part) => (part.kind === "text" ? [part.text] : [])).join("\n\n") || null);
}

/** A tool's result as a value. The chat has it as text, which may be JSON. */
export function toolResult(step: Step, turn: Turn): unknown {
  const text = step.response == null ? outcomeInChat(step, turn) : null;
  const reading = text && /^\s*[{[]/.test(text) ? readJson(text) : null;
  return step.response ?? (reading?.ok ? reading.value : text);
}
