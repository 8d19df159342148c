import { expect, test } from "vitest";
import { isQuickToParse, parse } from "./parse";

test.each(["[", "]", "*", "_", "~~", "`", "> ", "- ", "+ ", "1. ", "1) ", "|", "<a ", "&a", "a@", "www.", "a\n"])(
  "a run of %j is not parsed on the page's own thread",
  (mark) => expect(isQuickToParse(mark.repeat(200))).toBe(false),
);

test("an ordinary list is", () => {
  expect(isQuickToParse("- **Paris**: 18 C, see [the forecast](https://example.com).\n".repeat(8))).toBe(true);
});

test("a tree too deep or too wide to draw is given up", () => {
  expect(parse({ text: `${"> ".repeat(90)}a` })).not.toBeNull();
  expect(parse({ text: `${"> ".repeat(110)}a` })).toBeNull();
  expect(parse({ text: `${"|a".repeat(100)}\n${"|-".repeat(100)}\n${"x\n".repeat(100)}` })).toBeNull();
});
