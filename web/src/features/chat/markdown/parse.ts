import { gfmStrikethroughFromMarkdown } from "mdast-util-gfm-strikethrough";
import { gfmTableFromMarkdown } from "mdast-util-gfm-table";
import { gfmTaskListItemFromMarkdown } from "mdast-util-gfm-task-list-item";
import { gfmStrikethrough } from "micromark-extension-gfm-strikethrough";
import { gfmTable } from "micromark-extension-gfm-table";
import { gfmTaskListItem } from "micromark-extension-gfm-task-list-item";
import remarkCjkFriendly from "remark-cjk-friendly/parseOnly";
import remarkParse from "remark-parse";
import remarkRehype from "remark-rehype";
import { unified } from "unified";
import { keepAsWritten } from "./asWritten";
import { Verbatims } from "./verbatim";

// Each of these would hide or replace characters.
const STAYS_TEXT = ["htmlFlow", "htmlText", "autolink", "characterReference", "characterEscape", "hardBreakEscape"];

const processor = unified()
  .data("micromarkExtensions", [
    gfmTable(),
    gfmStrikethrough({ singleTilde: false }),
    gfmTaskListItem(),
    { disable: { null: STAYS_TEXT } },
  ])
  .data("fromMarkdownExtensions", [
    gfmTableFromMarkdown(),
    gfmStrikethroughFromMarkdown(),
    gfmTaskListItemFromMarkdown(),
  ])
  .use(remarkParse)
  .use(remarkCjkFriendly)
  .use(remarkRehype);

/** A block, and the link definitions of the whole reply that it refers to. */
export type Source = { text: string; definitions?: string };
export type Tree = ReturnType<typeof processor.runSync>;

// Rendering a tree beyond these limits would block the page.
const MOST_NODES = 12_000;
const DEEPEST = 100;
const LONGEST_QUICK = 3000;
const MOST_QUICK_MARKS = 120;
const MARK = /[*_~`[\]()<>|&@$\\+\n-]|\d\.|www\.|:\//gi;

/** The parser's time grows with the square, or the cube, of the marks in a block: 28 kB of them can take minutes. */
export function isQuickToParse(text: string): boolean {
  return text.length <= LONGEST_QUICK && (text.match(MARK)?.length ?? 0) <= MOST_QUICK_MARKS;
}

/** Null for a tree too big to draw. */
export function parse({ text, definitions = "" }: Source): Tree | null {
  const verbatims = new Verbatims();
  const source = verbatims.takeFrom(text);
  const parsed = processor.parse(definitions ? `${source}\n\n${definitions}` : source);
  keepAsWritten(parsed, source, verbatims);
  const tree = processor.runSync(parsed);
  let count = 0;
  const fits = (node: Tree | Tree["children"][number], depth: number): boolean => {
    delete node.position; // half of what a worker would send back
    if (++count > MOST_NODES || depth > DEEPEST) return false;
    return !("children" in node) || node.children.every((child) => fits(child, depth + 1));
  };
  return fits(tree, 0) ? tree : null;
}
