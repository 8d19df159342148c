import { expect, test } from "vitest";
import { highlight } from "./highlight";

const drawn = (text: string, ranges: number[][]) =>
  highlight(text, ranges)
    .map((piece) => (piece.marked ? `[${piece.text}]` : piece.text))
    .join("");

test("overlapping matches repeat no text", () => {
  expect(
    drawn("refund it", [
      [2, 6],
      [0, 4],
    ]),
  ).toBe("[refu][nd] it");
});

test("a long lead-in is dropped at a word", () => {
  expect(drawn("I should very much like to ask for a refund", [[37, 43]])).toBe("…much like to ask for a [refund]");
});

test("a lead-in is never cut inside a character", () => {
  expect(drawn(`${"🙂".repeat(30)}東京`, [[60, 62]])).toBe(`…${"🙂".repeat(24)}[東京]`);
});
