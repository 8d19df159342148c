// Changes a parsed tree wherever Markdown would drop or alter a character that the agent wrote.
import type { Definition, Link, LinkReference, List, Nodes, Parents, PhrasingContent, Root, RootContent } from "mdast";
import { languageOf } from "../../../ui/language";
import { remoteAddress, safeLink } from "../media/addresses";
import { isEmphasis } from "./emphasis";
import type { Verbatims } from "./verbatim";

const HOLDS_PROSE = new Set(["paragraph", "heading", "listItem", "tableCell"]);

const startOf = (node: Nodes) => node.position?.start.offset ?? 0;
const endOf = (node: Nodes) => node.position?.end.offset ?? 0;

function setProperties(node: Nodes, properties: Record<string, string | number | undefined>): void {
  node.data = { ...node.data, hProperties: { ...node.data?.hProperties, ...properties } };
}

function definitionsUnder(node: Nodes): Definition[] {
  if (node.type === "definition") return [node];
  return "children" in node ? node.children.flatMap(definitionsUnder) : [];
}

/** `source` is the block with its placeholders. Whatever the tree has beyond it came from other blocks. */
export function keepAsWritten(tree: Root, source: string, verbatims: Verbatims): void {
  const definitions = definitionsUnder(tree).reverse();
  const addresses = new Map(definitions.map(({ identifier, url }) => [identifier, verbatims.restore(url)]));
  const sourceOf = (node: Nodes) => source.slice(startOf(node), endOf(node));

  function text(value: string, inLink = false): PhrasingContent[] {
    return verbatims.pieces(value).flatMap(({ source, maths, url }): PhrasingContent[] => {
      if (maths)
        return [
          {
            type: "text",
            value: source,
            data: { hName: "math", hProperties: { tex: maths.tex, block: maths.display } },
          },
        ];
      if (url && !inLink) return [{ type: "link", url, children: lines(source) }];
      return lines(source);
    });
  }

  function link(node: Link | LinkReference): RootContent[] {
    const url = node.type === "link" ? node.url : addresses.get(node.identifier);
    if (!safeLink(url) || node.children.length === 0) return text(sourceOf(node));
    // The brackets of a citation such as `[1]` are part of the sentence.
    const isCitation = node.type === "linkReference" && node.referenceType === "shortcut";
    if (isCitation) node.children = [...lines("["), ...node.children, ...lines("]")];
    return [node];
  }

  /** HTML would count on from the first item, whatever the others' numbers are. */
  function keepMarkers(list: List): void {
    const markers = list.children.map((item) => /^(\d+[.)]|\+)?/.exec(sourceOf(item))?.[0] ?? "");
    for (const [index, item] of list.children.entries()) {
      const marker = markers[index];
      if (marker) setProperties(item, { dataMarker: marker, value: list.ordered ? parseInt(marker, 10) : undefined });
    }
    const widest = Math.max(...markers.map(({ length }) => length));
    if (widest > 2) setProperties(list, { style: `padding-inline-start: ${widest + 1}ch` });
  }

  function rewrite(node: RootContent, inLink: boolean, inCell: boolean): RootContent[] {
    const fields: Partial<Record<"url" | "title" | "alt" | "lang" | "meta", string | null>> & { type: string } = node;
    for (const name of ["url", "title", "alt", "lang", "meta"] as const)
      fields[name] &&= verbatims.restore(fields[name]);
    if (HOLDS_PROSE.has(node.type)) setProperties(node, { lang: languageOf(sourceOf(node), { onlyIfSure: true }) });
    if ("children" in node) {
      rewriteChildren(node, inLink || node.type.startsWith("link"), inCell || node.type === "tableCell");
    }
    switch (node.type) {
      case "text":
        return text(inCell ? node.value.replaceAll("\\|", "|") : node.value, inLink);
      case "inlineCode":
        return [{ ...node, value: verbatims.restore(node.value) }];
      case "code":
        setProperties(node, { title: [node.lang, node.meta].join(" ").trim() });
        return [{ ...node, value: verbatims.restore(node.value) }];
      case "emphasis":
      case "strong":
      case "delete": {
        const [start, end, width] = [startOf(node), endOf(node), node.type === "emphasis" ? 1 : 2];
        const [mark, inside] = [source.slice(start, start + width), source.slice(start + width, end - width)];
        if (isEmphasis(mark, source.charAt(start - 1), inside, source.charAt(end))) return [node];
        return [...lines(mark), ...node.children, ...lines(mark)];
      }
      case "link":
      case "linkReference":
        return link(node);
      case "image":
        return remoteAddress(node.url) || node.url.startsWith("data:") ? [node] : text(sourceOf(node));
      case "definition":
        return startOf(node) < source.length ? [node, { type: "paragraph", children: text(sourceOf(node)) }] : [node];
      case "list":
        keepMarkers(node);
        return [node];
      case "table": {
        // Cells beyond the headings would be dropped.
        const length = Math.max(...node.children.map((row) => row.children.length));
        return [{ ...node, align: Array.from({ length }, (_, column) => node.align?.[column] ?? null) }];
      }
      default:
        return [node];
    }
  }

  function rewriteChildren(parent: Parents, inLink: boolean, inCell: boolean): void {
    parent.children = parent.children.flatMap((child) => rewrite(child, inLink, inCell));
  }

  rewriteChildren(tree, false, false);
}

/** A line break stays a line break. */
function lines(text: string): PhrasingContent[] {
  return text.split(/\r?\n/).flatMap((value, index): PhrasingContent[] => {
    const line: PhrasingContent[] = value ? [{ type: "text", value }] : [];
    return index ? [{ type: "break" }, ...line] : line;
  });
}
