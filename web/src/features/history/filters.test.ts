import { expect, test } from "vitest";
import { periodOf, since } from "./filters";

const now = new Date(2026, 2, 1, 0, 5);

test("days end at local midnight", () => {
  const moments = [new Date(2026, 2, 1, 0, 0), new Date(2026, 1, 28, 23, 59), new Date(2026, 1, 23, 0, 0)];
  expect(moments.map((moment) => periodOf(moment.toISOString(), now))).toEqual(["Today", "Yesterday", "Last 7 days"]);
});

test("the last 7 days include today", () => {
  expect(since("week", now)).toBe(new Date(2026, 1, 23).toISOString());
});
