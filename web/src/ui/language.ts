// Chinese, Japanese and Korean share characters but draw them differently. The browser picks the font by `lang`.

const SAMPLE = 2000;
const CJK = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}]/gu;
// The Chinese ones are common characters that neither the other script nor Japanese uses.
const SIGNS = Object.entries({
  ja: /[\p{sc=Hiragana}\p{sc=Katakana}]/gu,
  ko: /\p{sc=Hangul}/gu,
  "zh-Hans": /[这们说为对时过还没请吗个么现发关开问见电话录应该经动样种长]/g,
  "zh-Hant": /[這們說對沒嗎麼發關錄應經樣會來國學體點與將從讓裡]/g,
});

/** Undefined for a text with little CJK. One that shows no sign of its language is Chinese, unless `onlyIfSure`. */
export function languageOf(text: string, { onlyIfSure = false } = {}): string | undefined {
  const sample = text.slice(0, SAMPLE);
  const count = (signs: RegExp) => sample.match(signs)?.length ?? 0;
  if (count(CJK) * 10 <= sample.length) return undefined;
  const counts = SIGNS.map(([, signs]) => count(signs));
  const most = Math.max(...counts);
  if (most > 0) return SIGNS[counts.indexOf(most)]?.[0];
  return onlyIfSure ? undefined : "zh";
}
