import { describe, expect, test } from "vitest";
import { definitionsFor, definitionsIn, splitBlocks } from "./blocks";
import { parse, type Tree } from "./parse";

type Node = Tree | Tree["children"][number];

function treeOf(reply: string): Tree {
  const blocks = splitBlocks(reply);
  const all = definitionsIn(blocks.flatMap((block) => block.definitions).join("\n"));
  const children = blocks.flatMap(({ text, info }): Tree["children"] =>
    info === null
      ? (parse({ text, definitions: definitionsFor(text, all) })?.children ?? [])
      : [{ type: "text", value: `${info}\n${text}` }],
  );
  return { type: "root", children };
}

/** What a reader sees, with each formula as it was written. */
function textOf(node: Node): string {
  if (node.type === "text") return node.value;
  const inside = "children" in node ? node.children.map(textOf).join("") : "";
  if (node.type !== "element") return inside;
  return (
    `${node.properties.dataMarker ?? ""} ${node.tagName === "code" ? (node.properties.title ?? "") : ""}`.trim() +
    inside
  );
}

function elements(node: Node, tag: string): Extract<Node, { type: "element" }>[] {
  const inside = "children" in node ? node.children.flatMap((child) => elements(child, tag)) : [];
  return node.type === "element" && node.tagName === tag ? [node, ...inside] : inside;
}

const shown = (reply: string) => textOf(treeOf(reply));
const found = (reply: string, tag: string) => elements(treeOf(reply), tag).map(textOf);
const formulas = (reply: string) => elements(treeOf(reply), "math").map(({ properties }) => properties.tex);

const NOT_MARKUP =
  String.raw`2*3*4 2**3**4 x**2 (a+b)*(c+d)*(e) 长*宽*高 COUNT(*) src/*/a/*.ts **/b/** 4111-****-****-1234
  C:\Users\_x \\host\share\*.txt \d+\.\d+ s/\(foo\)/\1/ \[1\] \$5 __init__ self.__dict__ snake_case_name ~5~10
  <T> List<Map<K,V>> <std::vector> <!--note--> <br> <a@example.com> &amp; &#65; &copy; a[i](x) [](https://example.com)
  ![chart](chart.png) [^1] $5 $5-$10 US$5 $HOME/$USER $(CC)$(FLAGS) 5$ $5，或10$ https://example.com/__a__/*b*/c`.split(
    /\s+/,
  );

describe("what only looks like markup is shown as written", () => {
  test.each([
    ...NOT_MARKUP,
    "$5 or $10",
    "cheap ($$) or dear ($$)",
    "one\ntwo\\\nthree",
    ">= 5",
    ">>> print(1)",
    "42.",
    "Total\n=",
    "********",
    "\ufdd00\ufdd1 \\*",
    "[^a]: note",
    "[Error]: timeout",
  ])("%s", (reply) => {
    expect(shown(reply)).toBe(reply);
    expect(formulas(reply)).toEqual([]);
  });

  test.each([
    ["1. a\n1. b\n7. c", "1.a1.b7.c"],
    ["007) a", "007)a"],
    ["+ gain", "+gain"],
    ["## Press #", "Press#"],
    ["| a |\n|-|\n| b \\| c | extra |", "ab|cextra"],
    ["- [key]: value\n\n> [other]: https://example.com", "[key]:value[other]:https://example.com"],
    ["See [1].\n\n[1]: https://example.com", "See[1].[1]:https://example.com"],
    ["- a\n  ```py title=x\n  \\(y\\)\n  ```", "apytitle=x\\(y\\)"],
  ])("%j", (reply, text) => expect(shown(reply).replace(/\s/g, "")).toBe(text));
});

test.each([
  ["**N**ote, **a *b* c** and __two words__", "strong", ["N", "a b c", "two words"]],
  ["*one*, (_two_) and ***three***", "em", ["one", "two", "three"]],
  ["~~old~~ new", "del", ["old"]],
  ["**注意：**请先登录。これは**「重要」**です。**한국어(韓)**는", "strong", ["注意：", "「重要」", "한국어(韓)"]],
  ["见https://a.com/x，**注意**", "strong", ["注意"]],
  [
    "见https://a.com/x。或www.b.cn了解（https://c.org/wiki/北京）",
    "a",
    ["https://a.com/x", "www.b.cn", "https://c.org/wiki/北京"],
  ],
  ["(https://a.com/x_(y)), **https://b.com**, me@c.org.", "a", ["https://a.com/x_(y)", "https://b.com", "me@c.org"]],
  ["[https://a.com](https://a.com) `https://b.com`", "a", ["https://a.com"]],
  ["`\\(x\\)` and `$y$`", "code", ["\\(x\\)", "$y$"]],
])("%s", (reply, tag, texts) => expect(found(reply, tag)).toEqual(texts));

test.each([
  ["\\(A = \\pi r^2\\) and $$2*3*4$$", ["A = \\pi r^2", "2*3*4"]],
  ["For $5, $x$ and $a_1 + b_1$ give $\\frac{1}{2}$.", ["x", "a_1 + b_1", "\\frac{1}{2}"]],
  ["面积是$r^2$，即\\[ a+b \\]", ["r^2", "a+b"]],
  ["So:\n\\[\na\n=\nb\n\n- c\n\\]\nDone", ["a\n=\nb\n\n- c"]],
  ["1. Step\n   $$\n   a \\\\[2pt] b\n   $$", ["a \\\\[2pt] b"]],
  ["> $$\n> a\n> $$", ["a"]],
  ["| a | b |\n|-|-|\n| $|x|$ | $$ |\n| $ | $$ |", ["|x|"]],
  ["\\begin{align}a &= b\\end{align}", ["\\begin{align}a &= b\\end{align}"]],
  ["`$x$` and \\(x^", []],
])("the maths in %j", (reply, expected) => expect(formulas(reply)).toEqual(expected));

describe("in random replies", () => {
  let seed = 19;
  function pick(choices: string[]): string {
    seed = (seed * 48271) % 2147483647;
    return choices[seed % choices.length] ?? "";
  }
  const several = (count: number, choices: string[]) => Array.from({ length: count }, () => pick(choices));

  test("a sentence of code, paths and prices keeps every character", () => {
    for (let round = 0; round < 200; round++) {
      const reply = `See ${several(6, NOT_MARKUP).join(" and ")}`;
      expect(shown(reply)).toBe(reply);
    }
  });

  test("only the marks of Markdown itself can go, at any point of a stream", () => {
    const marks = [..."*_~`#>|-[]()<$\\&;:!+.%^{}", "**", "$$", "\\(", "\\)", "\\[", "\\]", "```", "]: ", "\n|-|\n"];
    const pieces = [...marks, " ", " ", "\n", "\n", "\n\n", "    ", "a", "amp", "7", "2. ", "- ", "中", "。", "\ufdd0"];
    const withoutMarkup = (text: string) => text.replace(/[\s*_~`#>|:-]/g, "");
    for (let round = 0; round < 40; round++) {
      let reply = "";
      for (const piece of several(20, pieces)) {
        reply += piece;
        expect(withoutMarkup(shown(reply)), JSON.stringify(reply)).toBe(withoutMarkup(reply));
      }
    }
  });
});
