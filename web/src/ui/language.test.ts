import { expect, test } from "vitest";
import { languageOf } from "./language";

test.each([
  ["直接入力してください", "ja"],
  ["직접 입력(入力)하세요", "ko"],
  ["请直接输入", "zh-Hans"],
  ["請直接輸入這個", "zh-Hant"],
  ["直接", "zh"],
  ["The character 直 is drawn in two ways.", undefined],
  ["", undefined],
])("%j is in %s", (text, language) => expect(languageOf(text)).toBe(language));

test("a heading of kanji alone is left to the language of its reply", () => {
  expect(languageOf("会社概要", { onlyIfSure: true })).toBeUndefined();
});
