// Tells TeX from prices, shell variables and escaped brackets, which use the same delimiters.

/** Something between delimiters that may be maths. It never holds a backtick, so it cannot reach into code. */
export const MAYBE_MATHS = [
  /(?<!\$)\$\$(?!\$)(?:\\[^`]|[^\\`$]){1,4000}?\$\$(?!\$)/,
  /\\\[(?:\\[^`[]|[^\\`]){1,4000}?\\\]/,
  /\\\((?:\\[^`(\n]|[^\\`\n]){1,1000}?\\\)/,
  /\\begin\{(?<environment>(?:equation|align|gather)\*?)\}[^`]{1,4000}?\\end\{\k<environment>\}/,
  /(?<![\w$])\$(?!\s)(?:\\[^`\n]|[^\\`$\n]){1,1000}(?<!\s)\$(?![\w$({])/,
]
  .map(({ source }) => source)
  .join("|");

export type Maths = { tex: string; display: boolean };

const TEX_MARK = /\\[a-zA-Z]{2}|[\w)}]\^[\w{\\(-]|_\{/;
const WORD = /[a-zA-Z]{3}|[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}"]/u;
const FUNCTION = /\b(sin|cos|tan|log|exp|max|min|mod|gcd)\b/g;
// No formula starts with a closing mark or ends with an operator, as the text between two prices does.
const UNFINISHED = /^([)\],;:/*]|\.(?!\d)|\| )|([([,;:/*+=~–-]| \|)$/;

/** `before` and `after` are the rest of its first and last line. Null if it is not surely maths. */
export function readMaths(source: string, before: string, after: string): Maths | null {
  if (source.startsWith("\\begin")) return { tex: source, display: true };
  const opener = /^\$(?!\$)/.test(source) ? "$" : source.slice(0, 2);
  const inside = source.slice(opener.length, -opener.length);
  const tex = (/^\s*>/.test(before) ? inside.replace(/\n[ >]*/g, "\n") : inside).trim();
  const display = opener === "$$" || opener === "\\[";
  const standsAlone = display && /^[\s>]*$/.test(before) && !after.trim();
  if (!tex || (/\n\s*\n/.test(tex) && !standsAlone)) return null;
  const isFormula = !WORD.test(tex.replace(FUNCTION, "")) && /[\p{L}\p{N}]/u.test(tex) && !UNFINISHED.test(tex);
  const isSure = {
    $: isFormula,
    $$: isFormula || standsAlone || tex.includes("="),
    "\\(": isFormula || /=|^[A-Z]+$/.test(tex),
    // `\[1\]` is how Markdown escapes a citation.
    "\\[": (isFormula && /[=<>+*/^_]/.test(tex)) || (standsAlone && /[=\n]/.test(inside)),
  }[opener];
  return isSure || TEX_MARK.test(tex) ? { tex, display } : null;
}
