import { replaceEqualDeep } from "@tanstack/react-query";
import { expect, test } from "vitest";
import { isBigNumber, parseJson, readJson, stringifyJson } from "./json";

test.each([
  '{"id":9007199254740993,"low":-9007199254740993}',
  '{"b":1,"10":2,"2":{"1":0,"0":[]}}',
  '["9007199254740993","a \\" 12345678901234567890 \\\\","n1",1e999]',
  '{"__proto__":{"1":true},"constructor":null,"isLosslessNumber":true}',
])("%s survives a round trip", (text) => {
  expect(stringifyJson(parseJson(text))).toBe(text);
});

test("only numbers that do not fit stop being numbers", () => {
  const [big, ...others] = parseJson("[9007199254740993, 9007199254740991, 12.0, 0.30000000000000004]") as unknown[];
  expect(isBigNumber(big)).toBe(true);
  expect(others).toEqual([9007199254740991, 12, 0.30000000000000004]);
});

test("key order survives the query cache", () => {
  const cached = replaceEqualDeep(parseJson('{"2":"a","1":"b"}'), parseJson('{"2":"c","1":"b"}'));
  expect(stringifyJson(cached)).toBe('{"2":"c","1":"b"}');
});

test("typed numbers keep their spelling", () => {
  const reading = readJson('{"a": [18.0, 1e3], "b": {}}');
  expect(reading.ok && stringifyJson(reading.value, 2)).toBe('{\n  "a": [\n    18.0,\n    1e3\n  ],\n  "b": {}\n}');
});

test("a mistake has its line and column", () => {
  expect(readJson('{\n  "a": 1,\n  b: 2\n}')).toMatchObject({ ok: false, problem: { line: 3, column: 3 } });
});

test("a string of several megabytes, full of escapes, is read", () => {
  const text = 'a\n"'.repeat(2_000_000);
  expect(parseJson(JSON.stringify({ 1: text }))).toEqual({ 1: text });
});
