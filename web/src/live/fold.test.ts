import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { branchThrough } from "./branches";
import { fold } from "./fold";
import { hasGap, later, withDifferences, withFetched } from "./merge";
import type { NumberedEvent, Turn, TurnDifferences, TurnEvent } from "./types";

const FIXTURES = new URL("../../../tests/fixtures/fold/", import.meta.url);

function turn(fields: object = {}): Turn {
  const empty = { text: "", reasoning: "", tool_calls: [], parts: [], steps: [], cost_usd: null, last_event_id: 0 };
  return { id: "t", parent_id: null, status: "running", ...empty, ...fields } as unknown as Turn;
}

function numbered(events: TurnEvent[]): NumberedEvent[] {
  return events.map((event, index) => ({ id: index + 1, event }));
}

describe("the fold", () => {
  test.each(readdirSync(FIXTURES))(
    "%s gives the server's turn, wherever it resumes and whatever is repeated",
    (name) => {
      const fixture = JSON.parse(readFileSync(new URL(name, FIXTURES), "utf8"));
      const events = numbered(fixture.events);
      for (let cut = 0; cut <= events.length; cut++) {
        const folded: Record<string, unknown> = fold(fold(turn(), events.slice(0, cut)), events);
        for (const [field, value] of Object.entries(fixture.expected)) expect(folded[field]).toEqual(value);
      }
    },
  );

  test("leaves untouched parts alone, and passes over an unknown event", () => {
    const events = numbered([
      { type: "part_set", part_id: "a", fields: { kind: "text" } },
      { type: "part_set", part_id: "b", fields: { kind: "text" } },
      { type: "from_the_future" } as unknown as TurnEvent,
      { type: "text_appended", part_id: "b", text: "more" },
    ]);
    const before = fold(turn(), events.slice(0, 2));
    const after = fold(before, events);
    expect(after.parts[0]).toBe(before.parts[0]);
    expect(after.text).toBe("more");
  });
});

describe("merging", () => {
  test("a slow answer does not wind a stream back", () => {
    expect(later(turn({ text: "ab", last_event_id: 2 }), turn({ text: "a", last_event_id: 1 })).text).toBe("ab");
  });

  test("an ending wins even when it is behind, and is never undone", () => {
    const [running, failed] = [turn({ last_event_id: 9 }), turn({ status: "failed", last_event_id: 4 })];
    expect([later(running, failed).status, later(failed, running).status]).toEqual(["failed", "failed"]);
  });

  test("an older view still brings its traced steps", () => {
    const known = turn({ last_event_id: 5, steps: [{ id: "a", source: "protocol", duration_ms: 3 }] });
    const steps = [
      { id: "a", source: "protocol", duration_ms: null },
      { id: "b", source: "tap", duration_ms: 1 },
    ];
    expect(later(known, turn({ steps })).steps.map((step) => step.duration_ms)).toEqual([3, 1]);
  });

  test("a fetch keeps a turn that began after it, and the identity of those that are the same", () => {
    const [first, second] = [turn({ id: "1", status: "completed" }), turn({ id: "2" })];
    const merged = withFetched([second, first], [structuredClone(first)]);
    expect(merged[0]).toBe(first);
    expect(merged[1]).toBe(second);
  });

  test("a missing parent or an older turn that still runs is a gap", () => {
    const child = turn({ id: "2", parent_id: "t" });
    expect([[child], [turn(), child], [turn({ status: "completed" }), child]].map(hasGap)).toEqual([true, true, false]);
  });
});

describe("branches", () => {
  const parents = { a: null, b: "a", c: "b", d: "a", e: "b", f: null };
  const turns = Object.entries(parents).map(([id, parent_id]) => ({ id, parent_id }));

  test.each([
    [null, "f"],
    ["gone", "f"],
    ["a", "abe"],
    ["c", "abc"],
    ["d", "ad"],
  ])("through %s is %s", (through, path) => {
    expect(branchThrough(turns, through).map(({ id }) => id)).toEqual([...path]);
  });
});

test("a traced copy takes what it leaves out from the copy before", () => {
  const last = turn({ text: "So", steps: [{ id: "a" }, { id: "b" }, { id: "c" }] });
  const steps = [[0, 1], { id: "b", name: "ended" }, [2, 3]] as TurnDifferences["steps"];
  expect(withDifferences(last, { steps })).toEqual({
    ...last,
    steps: [{ id: "a" }, { id: "b", name: "ended" }, { id: "c" }],
  });
});
