import { useVirtualizer } from "@tanstack/react-virtual";
import { type KeyboardEvent, useCallback, useEffect, useId, useMemo, useRef, useState } from "react";
import type { Turn } from "../../../live";
import { plural } from "../../../ui";
import type { Match } from "../queries";
import {
  callNumbers,
  endOf,
  foundRows,
  isHttpSpan,
  isRunning,
  outline,
  type Row,
  startOf,
  withoutCollapsed,
} from "../steps";
import { StepRow } from "./StepRow";
import styles from "./Timeline.module.css";

const ROW_PX = 28;
const PAGE_ROWS = 10;
const TICK_MS = 100;

export type TimelineProps = {
  turn: Turn;
  selectedId: string;
  /** Nothing was chosen, so the newest step of a running turn is kept in view. */
  follow: boolean;
  onSelect: (stepId: string) => void;
};

/** With `found` it lists only those steps, each with its match if it has one. */
export function Timeline({
  turn,
  selectedId,
  follow,
  onSelect,
  found,
}: TimelineProps & { found?: Map<string, Match | undefined> }) {
  const [collapsed, setCollapsed] = useState<ReadonlySet<string>>(new Set());
  const [showAll, setShowAll] = useState(false);
  const all = useMemo(() => outline(turn.steps, showAll ? undefined : isHttpSpan), [turn.steps, showAll]);
  const rows = useMemo(
    () => (found ? foundRows(turn.steps, found) : withoutCollapsed(all, collapsed)),
    [all, collapsed, found, turn.steps],
  );
  const numbers = callNumbers(turn.steps);
  const folded = useMemo(() => turn.steps.filter(isHttpSpan).length, [turn.steps]);
  const running = turn.status === "running";
  const now = useClock(running);
  const known = useMemo(() => extent(all), [all]);
  const length = Math.max(known.end, now) - known.start || 1;

  const id = useId();
  const scroller = useRef<HTMLDivElement>(null);
  const list = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_PX,
    overscan: 12,
  });
  const items = list.getVirtualItems();

  const [revealedId, setRevealedId] = useState(selectedId);
  if (revealedId !== selectedId) {
    setRevealedId(selectedId);
    if (!follow && !rows.some(({ step }) => step.id === selectedId)) setCollapsed(new Set());
  }
  const index = rows.findIndex(({ step }) => step.id === selectedId);
  const atEnd = useRef(true);
  const newest = follow && running ? rows.length - 1 : -1;
  useEffect(() => {
    if (newest < 0 && index >= 0 && (!follow || atEnd.current)) list.scrollToIndex(index);
    else if (newest >= 0 && atEnd.current) list.scrollToIndex(newest);
  }, [list, follow, index, newest]);

  const toggle = useCallback((stepId: string) => {
    setCollapsed((before) => {
      const next = new Set(before);
      return next.delete(stepId) ? next : next.add(stepId);
    });
  }, []);

  function onKeyDown(event: KeyboardEvent) {
    const row = rows[index];
    const open = !!row?.childCount && !collapsed.has(selectedId);
    const moves: Record<string, number> = {
      ArrowDown: index + 1,
      ArrowUp: index - 1,
      PageDown: index + PAGE_ROWS,
      PageUp: index - PAGE_ROWS,
      Home: 0,
      End: rows.length - 1,
      ArrowRight: open ? index + 1 : index,
      ArrowLeft: rows.findIndex(({ step }) => step.id === (row?.parentId ?? selectedId)),
    };
    const to = moves[event.key];
    if (to === undefined) return;
    event.preventDefault();
    if (row?.childCount && event.key === (open ? "ArrowLeft" : "ArrowRight")) return toggle(selectedId);
    const target = rows[Math.min(Math.max(to, 0), rows.length - 1)];
    if (target) onSelect(target.step.id);
  }

  return (
    <>
      <div
        ref={scroller}
        role="tree"
        aria-label="Steps"
        aria-activedescendant={items.some((item) => item.index === index) ? `${id}-${index}` : undefined}
        tabIndex={0}
        className={styles.timeline}
        onKeyDown={onKeyDown}
        onScroll={({ currentTarget: box }) => {
          atEnd.current = box.scrollHeight - box.scrollTop - box.clientHeight < 2 * ROW_PX;
        }}
      >
        <div className={styles.rows} style={{ height: rows.length * ROW_PX }}>
          {items.map((item) => {
            const row = rows[item.index];
            if (!row) return null;
            const start = startOf(row.step);
            return (
              <StepRow
                key={row.step.id}
                id={`${id}-${item.index}`}
                row={row}
                number={numbers.size > 1 ? numbers.get(row.step.id) : undefined}
                match={found?.get(row.step.id)}
                top={item.start}
                from={(start - known.start) / length}
                share={(endOf(row.step, now) - start) / length}
                running={isRunning(row.step, turn)}
                selected={item.index === index}
                open={!collapsed.has(row.step.id)}
                onSelect={onSelect}
                onToggle={toggle}
              />
            );
          })}
        </div>
      </div>
      {folded > 0 && !found && (
        <button type="button" className={styles.folded} onClick={() => setShowAll(!showAll)}>
          {showAll ? "Hide" : "Show"} {plural(folded, "HTTP span")}
        </button>
      )}
    </>
  );
}

function extent(rows: Row[]): { start: number; end: number } {
  let [start, end] = [Infinity, 0];
  for (const { step } of rows) {
    start = Math.min(start, startOf(step));
    end = Math.max(end, endOf(step, 0));
  }
  return { start, end };
}

/** Returns the current time while the turn runs, and 0 otherwise. */
function useClock(running: boolean): number {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    if (!running) return;
    const timer = setInterval(() => setNow(Date.now()), TICK_MS);
    return () => clearInterval(timer);
  }, [running]);
  return running ? now : 0;
}
