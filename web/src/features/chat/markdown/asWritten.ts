// A remark plugin: a line break stays a line break, and HTML stays text.

interface Node {
  type: string;
  value?: string;
  children?: Node[];
}

const HOLDS_BLOCKS = new Set(["root", "blockquote", "listItem"]);

export function remarkAsWritten() {
  return rewrite;
}

function rewrite(parent: Node): void {
  parent.children = parent.children?.flatMap((node) => {
    if (node.type !== "text" && node.type !== "html") {
      rewrite(node);
      return node;
    }
    const children = lines(node.value ?? "");
    return HOLDS_BLOCKS.has(parent.type) ? { type: "paragraph", children } : children;
  });
}

function lines(text: string): Node[] {
  return text
    .split(/\r?\n/)
    .flatMap((value, index) => [...(index ? [{ type: "break" }] : []), { type: "text", value }]);
}
