import "katex/dist/katex.min.css";
// A selection that is copied then holds each formula's TeX.
import "katex/contrib/copy-tex";
import { type ReactNode, useMemo } from "react";
import styles from "./Markdown.module.css";
import type { Maths } from "./maths";
import { typeset } from "./typeset";

/** `children` is the formula as it was written, which is shown if it cannot be typeset. */
export default function Formula({ tex, display, children }: Maths & { children: ReactNode }): ReactNode {
  const html = useMemo(() => typeset(tex, display), [tex, display]);
  if (html === null) return children;
  return (
    <span
      dir="ltr"
      className={display ? styles.displayMaths : styles.inlineMaths}
      tabIndex={display ? 0 : undefined}
      dangerouslySetInnerHTML={{ __html: html }}
    />
  );
}
