import { expect, test } from "vitest";
import { matching } from "./matching";

const LABELS = ["Save this address as an agent", "Chat with test-2", "Chat with test", "Add an agent", "Tests"];

test.each([
  ["Add an agent", ["Add an agent", "Save this address as an agent"]],
  [" chat  with TEST ", ["Chat with test", "Chat with test-2"]],
  ["test", ["Tests", "Chat with test-2", "Chat with test"]],
  ["", LABELS],
])("the best match for %j comes first", (typed, expected) => {
  const choices = LABELS.map((label) => ({ label }));
  expect(matching(choices, typed).map(({ label }) => label)).toEqual(expected);
});
