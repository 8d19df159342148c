import { ChevronRight } from "lucide-react";
import { type ReactNode, useMemo, useState } from "react";
import { readJson } from "../../../api";
import { cx, JsonView, plural, runsOf } from "../../../ui";
import styles from "./pieces.module.css";

const SHOWN_AT_FIRST = 1500;

/** Text as it is. A long one opens on request, in pieces that the browser lays out only when they come into view. */
export function LongText({ text, mono }: { text: string; mono?: boolean }) {
  const [whole, setWhole] = useState(false);
  const long = text.length > 1.5 * SHOWN_AT_FIRST;
  return (
    <div className={cx(styles.text, mono && styles.mono)}>
      {!long && text}
      {long && !whole && `${text.slice(0, SHOWN_AT_FIRST)}…`}
      {long && (
        <button type="button" className={styles.more} onClick={() => setWhole(!whole)}>
          {whole ? "Show less" : `Show all ${plural(text.length, "character")}`}
        </button>
      )}
      {long &&
        whole &&
        runsOf(text).map(({ start, end }) => (
          <div key={start} className={styles.piece}>
            {text.slice(start, end)}
          </div>
        ))}
    </div>
  );
}

/** JSON as a tree, also when it came as text; any other text as it is. */
export function Value({ value, openDepth = 3 }: { value: unknown; openDepth?: number }) {
  const shown = useMemo(() => {
    const reading = typeof value === "string" && /^\s*[[{]/.test(value) ? readJson(value) : null;
    return reading?.ok ? reading.value : value;
  }, [value]);
  return typeof shown === "string" ? <LongText mono text={shown} /> : <JsonView value={shown} openDepth={openDepth} />;
}

type FoldProps = { title: string; note?: string; open?: boolean; children: ReactNode };

/** What is inside is drawn only while it is open. */
export function Fold({ title, note, open: startsOpen = false, children }: FoldProps) {
  const [open, setOpen] = useState(startsOpen);
  return (
    <div>
      <button type="button" aria-expanded={open} className={styles.fold} onClick={() => setOpen(!open)}>
        <ChevronRight size={12} />
        {title}
        {note && <span className={styles.note}>{note}</span>}
      </button>
      {open && <div className={styles.folded}>{children}</div>}
    </div>
  );
}

export function Facts({ facts, mono }: { facts: (readonly [string, ReactNode])[]; mono?: boolean }) {
  return (
    <dl className={cx(styles.facts, mono && styles.mono)}>
      {facts.map(([name, value], index) => (
        <div key={index}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Section({ title, children }: { title: string; children: ReactNode }) {
  return (
    <section className={styles.section}>
      <h4>{title}</h4>
      {children}
    </section>
  );
}

export function Nothing({ children }: { children: ReactNode }) {
  return <p className={styles.nothing}>{children}</p>;
}
