import katex from "katex";

// Macros can multiply a short text into millions of symbols, and so can a count of columns.
const MAY_EXPLODE =
  /\\([gex]?def|let|futurelet|(re)?newcommand|providecommand)(?![a-zA-Z])|\\begin\s*\{(?![a-zA-Z]+\*?\})|\\begin\s*\{align(ed)?at\*?\}(?!\{\d\})/;
const LARGEST_EM = 10;
// A browser's time for layout grows steeply with nesting.
const DEEPEST = 20;

function depthOf(tex: string): number {
  let [depth, deepest] = [0, 0];
  for (const [mark] of tex.matchAll(/\\(?:left|right|begin|end)\b|\\.|[{}]/g)) {
    if (/^(\{|\\left|\\begin)$/.test(mark)) deepest = Math.max(deepest, ++depth);
    else if (/^(\}|\\right|\\end)$/.test(mark)) depth--;
  }
  return deepest;
}

/** HTML in which KaTeX has escaped all of the text. Null for TeX that is invalid, or that asks for more than maths. */
export function typeset(tex: string, display: boolean): string | null {
  if (MAY_EXPLODE.test(tex) || depthOf(tex) > DEEPEST) return null;
  let asksForTrust = false;
  try {
    // In TeX a percent sign hides the rest of its line.
    const html = katex.renderToString(
      tex.replace(/\\.|%/g, (found) => (found === "%" ? "\\%" : found)),
      {
        displayMode: display,
        maxSize: LARGEST_EM,
        strict: false,
        // KaTeX asks this about links, images and HTML attributes.
        trust() {
          asksForTrust = true;
          return false;
        },
      },
    );
    return asksForTrust ? null : html;
  } catch {
    return null;
  }
}
