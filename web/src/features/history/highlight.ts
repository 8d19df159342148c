export type Piece = { start: number; text: string; marked: boolean };

const LEAD_IN = 24;

/** Cuts text at the matches. A long lead-in is dropped, so that the first match shows in a narrow row. */
export function highlight(text: string, ranges: readonly (readonly number[])[]): Piece[] {
  const pieces: Piece[] = [];
  let start = 0;
  function takeUpTo(end: number, marked: boolean) {
    if (end <= start) return;
    pieces.push({ start, text: text.slice(start, end), marked });
    start = end;
  }
  for (const [from = 0, to = 0] of ranges.toSorted(([a = 0], [b = 0]) => a - b)) {
    takeUpTo(from, false);
    takeUpTo(to, true);
  }
  takeUpTo(text.length, false);
  const [first, second] = pieces;
  const leadIn = first && second && !first.marked ? [...first.text] : [];
  if (first && leadIn.length > LEAD_IN)
    first.text = `…${leadIn
      .slice(-LEAD_IN)
      .join("")
      .replace(/^\S{0,10}\s/, "")}`;
  return pieces;
}
