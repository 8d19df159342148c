import { expect, test } from "vitest";
import type { Turn } from "../../../live";
import { finishedSteps } from "./workers";

const untimed = (status: Turn["status"]) =>
  ({
    status,
    steps: ["turn", "tool"].map((id) => ({ id, started_at: "2026-01-01T00:00:00Z", duration_ms: null, error: null })),
  }) as Turn;

test("a step without a time counts as finished once its turn has ended", () => {
  expect(finishedSteps(untimed("running"))).toEqual([]);
  expect(finishedSteps(untimed("completed")).map((step) => step.id)).toEqual(["tool"]);
});
