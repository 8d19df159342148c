import { memo, useRef } from "react";
import { CopyButton } from "../../../ui";
import styles from "./CodeBlock.module.css";
import { type Line, useHighlighted } from "./useHighlighted";

// Lines are grouped, so that the browser lays out only the last group again while a block grows.
const LINES_IN_A_RUN = 40;

export const CodeBlock = memo(function CodeBlock({ info, code }: { info: string; code: string }) {
  const [language = ""] = info.split(/\s/, 1);
  const pre = useRef<HTMLPreElement>(null);
  const highlighted = useHighlighted(pre, language.toLowerCase(), code);
  const lines = code.split("\n");
  const runs = [];
  for (let first = 0; first < lines.length; first += LINES_IN_A_RUN) {
    const end = first + LINES_IN_A_RUN;
    runs.push(<Run key={first} text={lines.slice(first, end).join("\n")} tokens={highlighted.slice(first, end)} />);
  }
  return (
    <div className={styles.block}>
      <div className={styles.head}>
        <span>{info || "text"}</span>
        <CopyButton text={code} label="Copy code" />
      </div>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it */}
      <pre ref={pre} tabIndex={0}>
        <code>{runs}</code>
      </pre>
    </div>
  );
});

const Run = memo(
  function Run({ text, tokens }: { text: string; tokens: Line[] }) {
    return (
      <span className={styles.run}>
        {text.split("\n").map((line, index) => (
          <CodeLine key={index} text={line} tokens={tokens[index]} />
        ))}
      </span>
    );
  },
  (old, now) =>
    old.text === now.text &&
    old.tokens.length === now.tokens.length &&
    old.tokens.every((line, index) => line === now.tokens[index]),
);

/** The text is always shown in full. Tokens may be out of date, and colour only the part that they still match. */
const CodeLine = memo(function CodeLine({ text, tokens = [] }: { text: string; tokens?: Line }) {
  const coloured = tokens.map((token) => token.text).join("");
  if (!coloured || !text.startsWith(coloured)) return `${text}\n`;
  return (
    <>
      {tokens.map((token, index) =>
        token.scope ? (
          <span key={index} data-scope={token.scope}>
            {token.text}
          </span>
        ) : (
          token.text
        ),
      )}
      {`${text.slice(coloured.length)}\n`}
    </>
  );
});
