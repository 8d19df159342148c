import { expect, test } from "vitest";
import { formatPath, sampleOf } from "./sample";

const received = (...frames: string[]) => [
  { frames: frames.map((data) => ({ direction: "received" as const, data })) },
];

test("a reply printed over several lines is one sample", () => {
  expect(sampleOf(received("{", '"a": 1', "}"))).toBe('{\n"a": 1\n}');
});

test("a stream's sample is its first JSON event", () => {
  expect(sampleOf(received(": ping", 'event: token\ndata: {"t": "Hi"}', "data: [DONE]"))).toBe('{"t": "Hi"}');
});

test("keys that would be misread are quoted", () => {
  expect(formatPath([0, "text"])).toBe("[0].text");
  expect(formatPath(["a.b", 'say "hi"', "c"])).toBe('["a.b"]["say \\"hi\\""].c');
});
