import { Component, memo, type ReactNode, useEffect, useState } from "react";
import ReactMarkdown, { type Components, type ExtraProps, type Options } from "react-markdown";
import remarkGfm from "remark-gfm";
import { safeLink } from "../addresses";
import { Picture } from "../Picture";
import { remarkAsWritten } from "./asWritten";
import { BlockSplitter, runsOf } from "./blocks";
import { CodeBlock } from "./CodeBlock";
import styles from "./Markdown.module.css";

// Parsing takes about a millisecond a kilobyte, and one block cannot be parsed in pieces.
const LONGEST_WHILE_GROWING = 3000;
const LONGEST = 30_000;
// The parser's time grows with the square of the brackets that are never closed.
const MOST_BRACKETS = 300;
const BLOCKS_AT_ONCE = 40;
const MAY_BE_MARKUP = /[*_`~[\]<>#|\\&@]|:\/\/|www\.|^\s*([-+=]|\d+[.)])|^( {4}|\t)/m;

/** Markdown from an agent. HTML stays text, links must be safe, and remote images wait for a click. */
export const Markdown = memo(function Markdown({ text, growing = false }: { text: string; growing?: boolean }) {
  const [splitter] = useState(() => new BlockSplitter());
  const blocks = splitter.split(text);
  const drawn = useDrawnCount(blocks.length);
  const definitions = blocks.flatMap((block) => block.definitions).join("\n");
  return (
    <div className={styles.markdown}>
      {blocks
        .slice(0, drawn)
        .map((block, index) =>
          block.language === null ? (
            <Prose
              key={block.start}
              text={block.text}
              definitions={definitions && block.text.includes("]") ? definitions : ""}
              growing={growing && index === blocks.length - 1}
            />
          ) : (
            <CodeBlock key={block.start} language={block.language} code={block.text} />
          ),
        )}
    </div>
  );
});

/** Thousands of blocks that arrive at once are drawn over several tasks. It keeps ahead of an ordinary stream. */
function useDrawnCount(count: number): number {
  const [drawn, setDrawn] = useState(2 * BLOCKS_AT_ONCE);
  const behind = count + BLOCKS_AT_ONCE > drawn;
  useEffect(() => {
    if (!behind) return;
    const timer = setTimeout(() => setDrawn(drawn + BLOCKS_AT_ONCE));
    return () => clearTimeout(timer);
  }, [behind, drawn]);
  return drawn;
}

const Prose = memo(function Prose(block: { text: string; definitions: string; growing: boolean }) {
  const { text, definitions, growing } = block;
  const tooCostly = text.length > LONGEST || text.split("[").length > MOST_BRACKETS;
  if (tooCostly || !MAY_BE_MARKUP.test(text)) return <Plain text={text} />;
  const tooLong = growing && text.length > LONGEST_WHILE_GROWING;
  const cut = tooLong ? text.lastIndexOf("\n", LONGEST_WHILE_GROWING) + 1 : text.length;
  return (
    <OrPlain text={text}>
      <Parsed text={definitions ? `${text.slice(0, cut)}\n\n${definitions}` : text.slice(0, cut)} />
      {tooLong && <Plain text={text.slice(cut)} />}
    </OrPlain>
  );
});

function Plain({ text }: { text: string }) {
  return (
    <p dir="auto" className={styles.plain}>
      {runsOf(text).map(({ start, end }) => (
        <span key={start}>{text.slice(start, end)}</span>
      ))}
    </p>
  );
}

/** Thousands of nested quotes overflow the parser's stack. */
class OrPlain extends Component<{ text: string; children: ReactNode }> {
  override state = { failed: false };

  static getDerivedStateFromError() {
    return { failed: true };
  }

  override render() {
    return this.state.failed ? <Plain text={this.props.text} /> : this.props.children;
  }
}

const PLUGINS: Options["remarkPlugins"] = [[remarkGfm, { singleTilde: false }], remarkAsWritten];
// The components below judge each address themselves.
const unchanged = (address: string) => address;

const Parsed = memo(function Parsed({ text }: { text: string }) {
  return (
    <ReactMarkdown remarkPlugins={PLUGINS} components={COMPONENTS} urlTransform={unchanged}>
      {text}
    </ReactMarkdown>
  );
});

const COMPONENTS: Components = {
  p: ({ children }) => <p dir="auto">{children}</p>,
  a({ href, title, children }) {
    const url = safeLink(href);
    if (!url) return <span title={`Not a web address: ${href}`}>{children}</span>;
    return (
      <a href={url.href} title={title ?? url.href} target="_blank" rel="noopener noreferrer">
        {children}
      </a>
    );
  },
  img: ({ src, alt }) => <Picture address={src ?? ""} name={alt ?? ""} />,
  input: ({ checked }) => <input type="checkbox" checked={checked} disabled aria-label={checked ? "Done" : "To do"} />,
  pre: ({ node }) => <CodeBlock {...codeOf(node)} />,
  table: ({ children }) => (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
    <div className={styles.table} tabIndex={0}>
      <table>{children}</table>
    </div>
  ),
};

function codeOf(pre: ExtraProps["node"]): { language: string; code: string } {
  const code = pre?.children[0];
  if (code?.type !== "element") return { language: "", code: "" };
  const text = code.children.map((child) => (child.type === "text" ? child.value : "")).join("");
  const language = /^language-(.*)/.exec(String(code.properties.className))?.[1] ?? "";
  return { language, code: text.replace(/\n$/, "") };
}
