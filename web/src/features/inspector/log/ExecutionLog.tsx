import { useVirtualizer } from "@tanstack/react-virtual";
import { Check, ChevronDown, ChevronRight, CircleAlert } from "lucide-react";
import { useRef, useState } from "react";
import { stringifyJson } from "../../../api";
import type { Turn } from "../../../live";
import { formatTime, plural } from "../../../ui";
import { Fetched, Section, Value } from "../details/pieces";
import frame from "../Inspector.module.css";
import { useOutcomes, useWholeStep } from "../queries";
import { endOf, outcomeInChat } from "../steps";
import styles from "./ExecutionLog.module.css";
import { finishedSteps, type Worker } from "./workers";

const PREVIEW_CHARS = 100;
const ROW_PX = 50;

type Props = { turns: Turn[]; onSelect: (turnId: string, stepId: string) => void };

export function ExecutionLog({ turns, onSelect }: Props) {
  const [open, setOpen] = useState(false);
  const count = turns.reduce((sum, turn) => sum + finishedSteps(turn).length, 0);
  const Chevron = open ? ChevronDown : ChevronRight;
  if (turns.length === 0) return null;
  return (
    <section aria-label="Execution Log" className={styles.log}>
      <button type="button" aria-expanded={open} className={frame.footRow} onClick={() => setOpen(!open)}>
        <Chevron size={12} />
        Execution Log ({plural(count, "step")})
      </button>
      {open && count === 0 && <p className={styles.none}>The agent has reported no finished step.</p>}
      {open && count > 0 && <Workers turns={turns} onSelect={onSelect} />}
    </section>
  );
}

function Workers({ turns, onSelect }: Props) {
  const workers = turns.flatMap((turn) => finishedSteps(turn).map((step) => ({ turn, step })));
  const [openKey, setOpenKey] = useState<string | null>(null);
  const scroller = useRef<HTMLDivElement>(null);
  const list = useVirtualizer({
    count: workers.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_PX,
    overscan: 8,
  });
  return (
    <div ref={scroller} className={styles.scroller}>
      <ol style={{ height: list.getTotalSize() }}>
        {list.getVirtualItems().map(({ index, start }) => {
          const worker = workers[index];
          if (!worker) return null;
          const key = worker.turn.id + worker.step.id;
          return (
            <li key={key} ref={list.measureElement} data-index={index} style={{ transform: `translateY(${start}px)` }}>
              <WorkerRow
                {...worker}
                open={openKey === key}
                onClick={() => {
                  setOpenKey(openKey === key ? null : key);
                  onSelect(worker.turn.id, worker.step.id);
                }}
              />
            </li>
          );
        })}
      </ol>
    </div>
  );
}

function WorkerRow({ turn, step, open, onClick }: Worker & { open: boolean; onClick(): void }) {
  const known = step.state ?? outcomeInChat(step, turn);
  const outcomes = useOutcomes(turn, known == null);
  const state = known ?? (outcomes ? outcomes[step.id] : "…");
  const text = state == null ? "" : typeof state === "string" ? state : stringifyJson(state);
  return (
    <>
      <button type="button" aria-expanded={open} className={styles.worker} onClick={onClick}>
        {step.error ? (
          <CircleAlert size={14} color="var(--red)" role="img" aria-label="Failed" />
        ) : (
          <Check size={14} color="var(--accent)" role="img" aria-label="Done" />
        )}
        <span className={styles.type}>
          {step.name} {step.kind !== "other" && <small>{step.kind}</small>}
        </span>
        <small>{formatTime(new Date(endOf(step, 0)).toISOString(), { seconds: true })}</small>
        {step.error && <span className={styles.error}>{step.error.slice(0, 500)}</span>}
        {text && !open && <code>{text.length > PREVIEW_CHARS ? `${text.slice(0, PREVIEW_CHARS)}…` : text}</code>}
      </button>
      {open && <WholeWorker turn={turn} step={step} known={known} />}
    </>
  );
}

function WholeWorker({ turn, step, known }: Worker & { known: unknown }) {
  return (
    <div className={styles.whole}>
      <Fetched query={useWholeStep(turn.id, step)}>
        {({ request, response }) => (
          <>
            <Section title="State">
              {(known ?? response) == null ? (
                `None ${step.content_dropped ? "kept" : "reported"}.`
              ) : (
                <Value value={known ?? response} />
              )}
            </Section>
            {request != null && (
              <Section title="Settings">
                <Value value={request} openDepth={1} />
              </Section>
            )}
          </>
        )}
      </Fetched>
    </div>
  );
}
