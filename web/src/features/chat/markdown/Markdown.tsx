import { type Components, type ExtraProps, toJsxRuntime } from "hast-util-to-jsx-runtime";
import { type ComponentType, lazy, memo, type ReactNode, Suspense, useEffect, useMemo, useState } from "react";
import { Fragment, jsx, jsxs } from "react/jsx-runtime";
import { languageOf, runsOf } from "../../../ui";
import { safeLink } from "../media/addresses";
import { Picture } from "../media/Picture";
import { BlockSplitter, type Definitions, definitionsFor, definitionsIn } from "./blocks";
import { CodeBlock } from "./CodeBlock";
import styles from "./Markdown.module.css";
import type { Tree } from "./parse";
import { useTree } from "./useTree";

const LONGEST = 100_000;
const BLOCKS_AT_ONCE = 40;
const MAY_BE_MARKUP = /[*_`~[\]<>#|\\@$]|:\/\/|www\.|^ {0,3}([-+=]|\d+[.)])|^( {4}|\t)/m;

/** Markdown from an agent. HTML stays text, links must be safe, and remote images wait for a click. */
export const Markdown = memo(function Markdown({ text }: { text: string }) {
  const [splitter] = useState(() => new BlockSplitter());
  const blocks = splitter.split(text);
  const drawn = useDrawnCount(blocks.length);
  const defining = blocks.flatMap((block) => block.definitions).join("\n");
  const definitions = useMemo(() => definitionsIn(defining), [defining]);
  return (
    <div className={styles.markdown} lang={languageOf(text)}>
      {blocks
        .slice(0, drawn)
        .map((block) =>
          block.info === null ? (
            <Prose key={block.start} text={block.text} definitions={definitions} />
          ) : (
            <CodeBlock key={block.start} info={block.info} code={block.text} />
          ),
        )}
    </div>
  );
});

/** Spreads the rendering of thousands of blocks over several tasks, at a rate above that of an ordinary stream. */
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

type ProseProps = { text: string; definitions: Definitions };

const Prose = memo(function Prose({ text, definitions }: ProseProps) {
  if (text.length > LONGEST || !MAY_BE_MARKUP.test(text)) return <Plain text={text} />;
  return <Parsed text={text} definitions={definitions} />;
});

function Parsed({ text, definitions }: ProseProps) {
  const tree = useTree(text, definitionsFor(text, definitions));
  return tree ? <Drawn tree={tree} /> : <Plain text={text} />;
}

const Drawn = memo(function Drawn({ tree }: { tree: Tree }) {
  return toJsxRuntime(tree, { Fragment, jsx, jsxs, components: COMPONENTS, passNode: true });
});

function Plain({ text }: { text: string }) {
  return (
    <p dir="auto" className={styles.plain} lang={languageOf(text, { onlyIfSure: true })}>
      {runsOf(text).map(({ start, end }) => (
        <span key={start}>{text.slice(start, end)}</span>
      ))}
    </p>
  );
}

// If KaTeX cannot be loaded, the TeX stays as it was written.
const Formula = lazy(() =>
  import("./Formula").catch(() => ({ default: ({ children }: { children: ReactNode }) => children })),
);

// Addresses arrive as the agent wrote them, so each component checks that its own is safe.
const COMPONENTS: Partial<Components & { math: ComponentType<ExtraProps> }> = {
  p: ({ lang, children }) => (
    <p dir="auto" lang={lang}>
      {children}
    </p>
  ),
  math({ node, children }: ExtraProps & { children?: ReactNode }) {
    const written = <span className={styles.tex}>{children}</span>;
    return (
      <Suspense fallback={written}>
        <Formula tex={String(node?.properties.tex)} display={!!node?.properties.block}>
          {written}
        </Formula>
      </Suspense>
    );
  },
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

function codeOf(pre: ExtraProps["node"]): { info: string; code: string } {
  const code = pre?.children[0];
  if (code?.type !== "element") return { info: "", code: "" };
  const text = code.children.map((child) => (child.type === "text" ? child.value : "")).join("");
  return { info: String(code.properties.title), code: text.replace(/\n$/, "") };
}
