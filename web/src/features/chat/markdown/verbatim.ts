// Takes out of a text what Markdown must not read: maths, addresses, and marks that only look like markup.
// Each leaves a numbered placeholder, which is filled in again after parsing.
import { MAYBE_MATHS, type Maths, readMaths } from "./maths";

export type Verbatim = { source: string; maths?: Maths; url?: string };

// Unicode reserves these two for a program's internal use. One that a reply contains is taken out like the rest.
const [OPEN, CLOSE] = ["\ufdd0", "\ufdd1"];
const PLACEHOLDER = new RegExp(`${OPEN}(\\d+)${CLOSE}`);

// CJK text has no spaces, so an address ends at its punctuation, or where its letters follow Latin ones.
const CJK_LETTER = "[\\p{sc=Han}\\p{scx=Hiragana}\\p{scx=Katakana}\\p{sc=Hangul}]";
const IN_ADDRESS = `(?!(?<=[A-Za-z\\d])${CJK_LETTER}|\\*\\*)[^\\s<>()[\\]\`|"\\\\–-…\\u3000-\\u3004\\u3008-\\u303f\\uff01-\\uff65]`;
const WEB = `(?<![A-Za-z\\d])(?:https?://|www\\.)(?:${IN_ADDRESS}|\\((?:${IN_ADDRESS})*\\)|\\[\\w*\\])+(?<![.,:;!?*_~'])`;
const EMAIL = /(?<![\w.+-])[A-Za-z\d][\w.+-]*@[A-Za-z\d-]+(?:\.[A-Za-z\d-]+)*\.[A-Za-z]{2,}/.source;

const ESCAPE = /\\[!-/:-@[-_{}~]/;
const LOOKS_LIKE_MARKUP = [
  /^>(?:>>+|(?=[=\d$]))/, // a prompt or a comparison, not a quotation
  /^(?:[=-]{1,2}|\*{4,}|[+*]|\d+[.)])$/, // a whole line, not an underline, a rule or an empty list
  /(?<= )#+$/, // Markdown drops these from the end of a heading
];
const LITERAL = [ESCAPE, ...LOOKS_LIKE_MARKUP].map(({ source }) => source).join("|");
const CANDIDATE = `(?<maths>${MAYBE_MATHS})|(?<web>${WEB})|(?<email>${EMAIL})|${LITERAL}|[${OPEN}${CLOSE}]`;

export class Verbatims {
  private taken: Verbatim[] = [];

  /** Returns the text with placeholders. */
  takeFrom(text: string): string {
    const candidates = new RegExp(CANDIDATE, "gmu");
    let [rest, from] = ["", 0];
    for (let match = candidates.exec(text); match; match = candidates.exec(text)) {
      const verbatim = read(match);
      rest += `${text.slice(from, match.index)}${OPEN}${this.taken.push(verbatim) - 1}${CLOSE}`;
      from = candidates.lastIndex = match.index + verbatim.source.length;
    }
    return rest + text.slice(from);
  }

  /** Splits a text at its placeholders. The text between them comes as pieces with only a source. */
  pieces(text: string): Verbatim[] {
    return text.split(PLACEHOLDER).map((source, index) => (index % 2 && this.taken[Number(source)]) || { source });
  }

  restore(text: string): string {
    return this.pieces(text).reduce((whole, { source }) => whole + source, "");
  }
}

function read({ 0: source, groups, index, input }: RegExpExecArray): Verbatim {
  if (groups?.web) return { source, url: source.startsWith("www") ? `http://${source}` : source };
  if (groups?.email) return { source, url: `mailto:${source}` };
  if (!groups?.maths) return { source };
  const before = input.slice(input.lastIndexOf("\n", index) + 1, index);
  const [after = ""] = input.slice(index + source.length).split("\n", 1);
  const maths = readMaths(source, before, after);
  // Only the opening delimiter is text for sure. The closing one may open real maths.
  return maths ? { source, maths } : { source: source.slice(0, source.startsWith("\\") ? 2 : 1) };
}
