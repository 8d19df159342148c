// Markdown takes nearly any two asterisks or underscores for emphasis, also those of `2*3*4` and `__init__`.

const endsInWord = (text: string) => /[\p{L}\p{N}]$/u.test(text);
const startsWord = (text: string) => /^[\p{L}\p{N}]/u.test(text);

/** Whether two marks around `inside` are meant as emphasis. `before` and `after` are the characters outside them. */
export function isEmphasis(mark: string, before: string, inside: string, after: string): boolean {
  const isOperand = /[A-Za-z\d)\]/]/.test(before);
  const isGlob = inside.startsWith("/") && inside.endsWith("/");
  const isMasked = /^\**-[\d*]|[\d*]-\**$/.test(inside) && /[-*]/.test(before + after);
  if (isOperand || isGlob || isMasked || /^[-*_.,/ ]+$/.test(inside)) return false;
  if (mark === "__") return !/^\w+$/.test(inside);
  // Bold may end within a word, as in `**A**pple`, but not at the power in `2**3`.
  if (mark.length === 2) return !/^[A-Za-z\d]/.test(after) || !/[A-Za-z\d]$/.test(inside) || /^[A-Za-z]+$/.test(inside);
  const isInWord = (endsInWord(before) && startsWord(inside)) || (endsInWord(inside) && startsWord(after));
  return !isInWord && before !== "." && !/^[A-Za-z\d]/.test(after) && !/^[./),;]|[/(]$/.test(inside);
}
