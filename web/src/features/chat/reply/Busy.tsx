import { useEffect, useState } from "react";
import type { Part, Turn } from "../../../live";
import { formatDuration } from "../../../ui";
import styles from "./Reply.module.css";

/** Most work ends sooner, and a clock that flashes by says nothing. */
const TIMED_AFTER_MS = 3000;

interface Work {
  label: string;
  startedAt: string | undefined;
}

/** What a running turn waits for. Text that is arriving speaks for itself. */
export function Busy({ turn, parts }: { turn: Turn; parts: Part[] }) {
  const work = workOf(turn, parts);
  if (!work) return null;
  return (
    <span role="status" aria-label="Waiting for the agent" className={styles.busy}>
      <span className={styles.dots}>
        <i />
        <i />
        <i />
      </span>
      <span className={styles.work}>{work.label}</span>
      {work.startedAt && <Elapsed since={work.startedAt} />}
    </span>
  );
}

function workOf(turn: Turn, parts: Part[]): Work | null {
  const open = turn.steps.filter((step) => step.duration_ms === null);
  const model = open.findLast((step) => step.kind === "model");
  const call = parts.findLast((part) => part.kind === "tool_call" && !part.answered_by);
  const last = parts.at(-1)?.kind;
  if (last === "text") return null;
  if (last === "reasoning") return { label: "Thinking", startedAt: model?.started_at };
  if (call?.kind === "tool_call") {
    const startedAt = turn.steps.find((step) => step.id === call.step_id)?.started_at ?? "";
    // A model call that began later is that of a sub-agent inside the tool.
    if (!model || model.started_at <= startedAt) return { label: `Running ${call.name}`, startedAt };
  }
  return { label: model ? `Waiting for ${model.name}` : "", startedAt: model?.started_at };
}

function Elapsed({ since }: { since: string }) {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  const ms = now - Date.parse(since);
  return ms >= TIMED_AFTER_MS && <span aria-hidden>{formatDuration(ms).replace(/\.\d/, "")}</span>;
}
