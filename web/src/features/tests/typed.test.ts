import { expect, test } from "vitest";
import { type JsonObject, parseJson, stringifyJson } from "../../api";
import { rowsOf as argumentRows, expectedOf } from "./canvas/arguments";
import { emptyRow, rowsOf as mockRows, mocksOf } from "./mocks/rows";
import { differences } from "./reports/differences";

test("expected arguments come back from their rows with their types", () => {
  const text = '{"a":"18","b":18,"c":12345678901234567890,"d":{"$any":true},"e":{"$matches":"^P"},"f":{"$contains":1}}';
  expect(stringifyJson(expectedOf(argumentRows(parseJson(text))))).toBe(text);
});

test("mocks come back from their rows with their types", () => {
  const text =
    '{"a":{"result":"18"},"b":{"result":"{oops"},"c":[{"when":{"n":1},"error":"down"},{"result":18,"delay_ms":5}]}';
  expect(stringifyJson(mocksOf(mockRows(parseJson(text) as JsonObject)))).toBe(text);
});

test("a mock for any arguments does not hide a later one for some", () => {
  const rows = [
    { ...emptyRow(0, "sky"), text: "sunny" },
    { ...emptyRow(1, "sky"), when: '{"city": "Oslo"}', text: "snow" },
  ];
  expect(mocksOf(rows)).toEqual({ sky: [{ when: { city: "Oslo" }, result: "snow" }, { result: "sunny" }] });
});

test("only the words that differ are marked, and none where the texts are unalike", () => {
  const marked = (one: string, other: string) =>
    differences(one, other).map((side) => side.filter((piece) => piece.differs).map((piece) => piece.text));
  expect(marked('get(city: "Paris")', 'get(city: "Pariss")')).toEqual([["Paris"], ["Pariss"]]);
  expect(marked("JSON", "Sorry, I cannot.")).toEqual([[], []]);
});
