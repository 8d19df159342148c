import type { Step, Turn } from "../../../live";
import { endOf } from "../steps";

export type Worker = { turn: Turn; step: Step };

const cache = new WeakMap<Step[], Step[]>();

/** The steps that have finished, in the order in which they did. The first step is the turn itself, and no worker. */
export function finishedSteps({ steps }: Turn): Step[] {
  const known = cache.get(steps);
  if (known) return known;
  const finished = steps.slice(1).filter(({ duration_ms, error }) => duration_ms != null || error);
  const sorted = finished.map((step) => [endOf(step, 0), step] as const).sort(([a], [b]) => a - b);
  const found = sorted.map(([, step]) => step);
  cache.set(steps, found);
  return found;
}
