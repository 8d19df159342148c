import { ChevronDown, ChevronRight, CircleAlert, CircleSlash, Scissors } from "lucide-react";
import { memo } from "react";
import { markOf, StepMark } from "../../../live";
import { cx } from "../../../ui";
import { KindIcon } from "../KindIcon";
import type { Match } from "../queries";
import { type Row, timeOf } from "../steps";
import styles from "./Timeline.module.css";

const INDENT_PX = 12;
const DEEPEST_INDENT = 8;

type Props = {
  id: string;
  row: Row;
  number?: number;
  match?: Match;
  top: number;
  /** The bar's start and length are fractions of the turn's duration. */
  from: number;
  share: number;
  running: boolean;
  selected: boolean;
  open: boolean;
  onSelect: (stepId: string) => void;
  onToggle: (stepId: string) => void;
};

export const StepRow = memo(function StepRow({
  id,
  row,
  number,
  match,
  top,
  from,
  share,
  running,
  selected,
  open,
  onSelect,
  onToggle,
}: Props) {
  const { step, depth, childCount } = row;
  const Chevron = open ? ChevronDown : ChevronRight;
  const time = running ? "running" : timeOf([step]);
  const isOpen = running || step.unfinished || step.duration_ms == null;
  const colour = step.error ? "var(--red)" : isOpen ? "var(--amber)" : `var(--kind-${step.kind})`;
  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents lint/a11y/useFocusableInteractive: the tree has the focus and the keys
    <div
      id={id}
      role="treeitem"
      aria-description={step.kind}
      aria-level={depth + 1}
      aria-selected={selected}
      aria-expanded={childCount ? open : undefined}
      className={cx(styles.row, match && styles.matched)}
      style={{ transform: `translateY(${top}px)` }}
      onClick={() => onSelect(step.id)}
    >
      <span className={styles.label} style={{ paddingLeft: Math.min(depth, DEEPEST_INDENT) * INDENT_PX }}>
        <span aria-hidden className={styles.chevron} onClick={childCount ? () => onToggle(step.id) : undefined}>
          {childCount > 0 && <Chevron size={12} />}
        </span>
        <KindIcon kind={step.kind} />
        <span className={styles.name} title={step.name}>
          {step.name || step.kind}
        </span>
        {number && (
          <span aria-hidden className={styles.number}>
            {number}
          </span>
        )}
        {step.content_dropped && <Scissors size={14} color="var(--amber)" role="img" aria-label="content not kept" />}
        {step.error && <CircleAlert size={14} color="var(--red)" role="img" aria-label="failed" />}
        {step.unfinished && !step.error && <CircleSlash size={14} role="img" aria-label="unfinished" />}
        <StepMark mark={markOf(step)} />
      </span>
      {match ? (
        <span className={styles.match} title={`In its ${match.where}`}>
          <small>{match.where}</small> {match.before}
          <mark>{match.text}</mark>
          {match.after}
        </span>
      ) : (
        <span className={styles.track}>
          <span style={{ left: `min(${from * 100}%, 100% - 2px)`, width: `${share * 100}%`, background: colour }} />
        </span>
      )}
      {!match && <span className={cx(styles.time, running && styles.running)}>{time}</span>}
    </div>
  );
});
