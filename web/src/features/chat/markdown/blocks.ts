// Splits Markdown into blocks that can be parsed separately, so that a stream renders only its last block again.

export interface Block {
  /** The block's offset in the whole text also serves as its key. */
  start: number;
  text: string;
  /** Set for fenced code, whose `text` is the code alone; it is what follows the opening fence, such as a language. */
  info: string | null;
  /** Its lines of the form `[label]: address`, which links in other blocks may need. */
  definitions: string[];
}

const FENCE = /^( {0,3})(`{3,}(?![^`]*`)|~{3,})(.*)/;
const NESTED_FENCE = /^\s*(?:[-+*] +|\d+[.)] +)?(`{3,}(?![^`]*`)|~{3,})/;
const LIST_ITEM = /^ {0,3}(?:[-+*]|\d{1,9}[.)])(?:\s|$)/;
const LINK_DEFINITION = /^\[[^\]^][^\]]*\]:\s*\S+(\s+["'(].*["')])?\s*$/;
const MATHS_DELIMITER = /\$\$|\\./g;
const LONGEST_MATHS_LINES = 60;

/** Remembers its last text, and reads only the end of one that has grown. */
export class BlockSplitter {
  private text = "";
  private blocks: Block[] = [];

  split(text: string): Block[] {
    if (text === this.text) return this.blocks;
    // The last block may yet turn out to continue the one before it: "1" becomes "1. ".
    const kept = text.startsWith(this.text) ? this.blocks.slice(0, -2) : [];
    const from = kept.length > 0 ? (this.blocks[kept.length]?.start ?? 0) : 0;
    this.blocks = [...kept, ...splitBlocks(text, from)];
    this.text = text;
    return this.blocks;
  }
}

export function splitBlocks(text: string, from = 0): Block[] {
  const lines = text.slice(from).split("\n");
  const blocks: Block[] = [];
  let start = from;
  for (let index = 0; index < lines.length; ) {
    let next = index + 1;
    if (lines[index]?.trim()) {
      const read = FENCE.test(lines[index] ?? "") ? readCode(lines, index) : readProse(lines, index);
      blocks.push({ start, ...read.block });
      next = read.next;
    }
    for (; index < next; index++) start += (lines[index]?.length ?? 0) + 1;
  }
  return blocks;
}

interface Read {
  block: Omit<Block, "start">;
  next: number;
}

function closes(line: string, fence: string): boolean {
  const trimmed = line.trim();
  return trimmed.startsWith(fence) && /^(`+|~+)$/.test(trimmed);
}

function readCode(lines: string[], first: number): Read {
  const [, indent = "", fence = "", info = ""] = FENCE.exec(lines[first] ?? "") ?? [];
  const margin = new RegExp(`^ {0,${indent.length}}`);
  const code: string[] = [];
  let index = first + 1;
  for (; index < lines.length; index++) {
    const line = lines[index] ?? "";
    if (closes(line, fence) && !/^( {4}|\t)/.test(line)) break;
    code.push(indent ? line.replace(margin, "") : line);
  }
  return { block: { text: code.join("\n"), info: info.trim(), definitions: [] }, next: index + 1 };
}

function readProse(lines: string[], first: number): Read {
  const prose: string[] = [];
  const definitions: string[] = [];
  let [inList, afterBlank, nestedFence] = [false, false, ""];
  // A blank line inside display maths does not end the block.
  let mathsUntil = 0;
  let index = first;
  for (; index < lines.length; index++) {
    const line = lines[index] ?? "";
    const atMargin = /^\S/.test(line);
    if (nestedFence) {
      if (closes(line, nestedFence)) nestedFence = "";
    } else if (index > first && FENCE.test(line) && (atMargin || !inList)) break;
    else if (afterBlank && atMargin && index >= mathsUntil && !(inList && LIST_ITEM.test(line))) break;
    else {
      if (LINK_DEFINITION.test(line)) definitions.push(line);
      for (const [mark] of line.matchAll(MATHS_DELIMITER)) {
        if (mark === "\\]" || (mark === "$$" && index < mathsUntil)) mathsUntil = 0;
        else if (mark === "\\[" || mark === "$$") mathsUntil = index + LONGEST_MATHS_LINES;
      }
      inList ||= LIST_ITEM.test(line);
      if (inList) nestedFence = NESTED_FENCE.exec(line)?.[1] ?? "";
    }
    afterBlank = !line.trim();
    prose.push(line);
  }
  return { block: { text: prose.join("\n").trimEnd(), info: null, definitions }, next: index };
}

/** Each `[label]: address` line by its label. */
export type Definitions = Map<string, string>;

const LABEL = /\[([^[\]]+)\]/g;
const normal = (label = "") => label.trim().replace(/\s+/g, " ").toLowerCase();

export function definitionsIn(lines: string): Definitions {
  const labelled = lines.split("\n").map((line) => [normal(line.slice(1, line.indexOf("]"))), line] as const);
  // The first definition of a label counts.
  return new Map(labelled.filter(([label]) => label).reverse());
}

/** The link definitions that a block refers to. */
export function definitionsFor(text: string, definitions: Definitions): string {
  if (definitions.size === 0) return "";
  const used = Array.from(text.matchAll(LABEL), ([, label]) => definitions.get(normal(label)) ?? "");
  return [...new Set(used.filter(Boolean))].join("\n\n");
}
