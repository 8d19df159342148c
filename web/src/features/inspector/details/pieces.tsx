import type { UseQueryResult } from "@tanstack/react-query";
import { ChevronRight } from "lucide-react";
import { createContext, type ReactNode, use, useMemo, useState } from "react";
import { readJson } from "../../../api";
import { cx, Failure, JsonView, plural, runsOf, Skeleton } from "../../../ui";
import styles from "./pieces.module.css";

const SHOWN_AT_FIRST = 1500;
const BEFORE_A_MATCH = 100;
const MOST_MARKS = 200;

/** What the steps are being searched for. */
export const Sought = createContext("");

function patternOf(sought: string): RegExp {
  return new RegExp(`(${sought.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i");
}

function Marked({ text }: { text: string }) {
  const sought = use(Sought);
  if (!sought) return text;
  const pieces = text.split(patternOf(sought));
  const marked = pieces.slice(0, 2 * MOST_MARKS).map((piece, at) => (at % 2 ? <mark key={at}>{piece}</mark> : piece));
  return [...marked, pieces.slice(2 * MOST_MARKS).join("")];
}

/** Text as it is. A long one opens on request, in pieces that the browser lays out only when they come into view. */
export function LongText({ text, mono }: { text: string; mono?: boolean }) {
  const [whole, setWhole] = useState(false);
  const long = text.length > 1.5 * SHOWN_AT_FIRST;
  const sought = use(Sought);
  const from = long && sought ? Math.max(text.search(patternOf(sought)) - BEFORE_A_MATCH, 0) : 0;
  const end = from + SHOWN_AT_FIRST;
  return (
    <div className={cx(styles.text, mono && styles.mono)}>
      {!long && <Marked text={text} />}
      {long && !whole && <Marked text={`${from ? "…" : ""}${text.slice(from, end)}${end < text.length ? "…" : ""}`} />}
      {long && (
        <button type="button" className={styles.more} onClick={() => setWhole(!whole)}>
          {whole ? "Show less" : `Show all ${plural(text.length, "character")}`}
        </button>
      )}
      {long &&
        whole &&
        runsOf(text).map(({ start, end }) => (
          <div key={start} className={styles.piece}>
            <Marked text={text.slice(start, end)} />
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

export function Fetched<T>({ query, children }: { query: UseQueryResult<T>; children: (data: T) => ReactNode }) {
  if (query.status === "pending") return <Skeleton label="Loading" />;
  return query.status === "error" ? <Failure error={query.error} onRetry={query.refetch} /> : children(query.data);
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
