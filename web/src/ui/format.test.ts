import { expect, test } from "vitest";
import { formatBytes, formatCost, formatDuration, formatTokens } from "./format";

test.each([
  [null, "unknown"],
  [0.2, "<1 ms"],
  [12.4, "12 ms"],
  [999.7, "1.0 s"],
  [1440, "1.4 s"],
  [59_990, "1 min 0 s"],
])("a duration of %s reads %s", (ms, text) => expect(formatDuration(ms)).toBe(text));

test.each([
  [null, "unknown"],
  [0, "$0"],
  [0.0000123, "$0.000012"],
  [1.5, "$1.50"],
])("a cost of %s reads %s", (usd, text) => expect(formatCost(usd)).toBe(text));

test("zero tokens is not the same as unknown", () => {
  expect([0, null, 12345].map(formatTokens)).toEqual(["0", "unknown", "12,345"]);
});

test("sizes use the units that the limits do", () => {
  expect([999, 4200, 25_000_000].map(formatBytes)).toEqual(["999 B", "4 kB", "25 MB"]);
});
