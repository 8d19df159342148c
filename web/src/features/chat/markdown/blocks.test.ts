import { describe, expect, test } from "vitest";
import { BlockSplitter, definitionsFor, definitionsIn, splitBlocks } from "./blocks";

const texts = (markdown: string) => splitBlocks(markdown).map((block) => block.text);

describe("cutting Markdown into blocks", () => {
  test("paragraphs stand apart, and a list stays whole", () => {
    expect(texts("One\ntwo\n\n1. a\n\n   more\n\n1. b\n\nEnd")).toEqual(["One\ntwo", "1. a\n\n   more\n\n1. b", "End"]);
  });

  test("fenced code keeps its blank lines and shorter fences, also before it is closed", () => {
    expect(splitBlocks("Run:\n````md title\na\n\n```\n````\n~~~\nopen")).toMatchObject([
      { text: "Run:", info: null },
      { text: "a\n\n```", info: "md title" },
      { text: "open", info: "" },
    ]);
  });

  test("code inside a list item stays in the list", () => {
    const list = "- step\n  ```sh\n  ls\n\n  pwd\n  ```\n- next";
    expect(texts(list)).toEqual([list]);
  });

  test("display maths keeps its blank lines", () => {
    expect(texts("$$\na\n\nb\n$$\n\n\\[\nc\n\nd\n\\]\n\nEnd")).toEqual(["$$\na\n\nb\n$$", "\\[\nc\n\nd\n\\]", "End"]);
  });

  test("backticks that close on the same line open no block", () => {
    expect(splitBlocks("```a``` b")).toMatchObject([{ info: null }]);
  });

  test("a link's definition is kept for other blocks, and is still shown", () => {
    expect(splitBlocks("[1]: https://example.com\n[^a]: A note")).toMatchObject([
      { text: "[1]: https://example.com\n[^a]: A note", definitions: ["[1]: https://example.com"] },
    ]);
  });

  test("a text gives the same blocks however it arrived", () => {
    const pieces = [
      "\n",
      "\n\n",
      "\r\n",
      "```",
      "~~~",
      "1",
      ". ",
      "- ",
      "  ",
      "word",
      "[a]: b",
      "|",
      "`",
      "$$",
      "\\[",
      "\\]",
    ];
    let seed = 7;
    for (let round = 0; round < 60; round++) {
      const splitter = new BlockSplitter();
      let text = "";
      for (let step = 0; step < 40; step++) {
        seed = (seed * 48271) % 2147483647;
        text += pieces[seed % pieces.length];
        expect(splitter.split(text)).toEqual(splitBlocks(text));
      }
    }
  });
});

test("a block gets only the first definition of each label that it uses", () => {
  const definitions = definitionsIn("[The Docs]: https://a\n[2]: https://b\n[the docs]: https://c");
  expect(definitionsFor("[x][the  docs] and [3]", definitions)).toBe("[The Docs]: https://a");
});
