import { ChevronRight } from "lucide-react";
import { Fragment, type MouseEvent, memo, useMemo, useState } from "react";
import { markOf, type Part, type Turn } from "../../../live";
import { useSession } from "../../../session";
import { cx, formatDuration, JsonView, languageOf } from "../../../ui";
import { Markdown } from "../markdown/Markdown";
import { AgentFile } from "../media/Picture";
import { structured } from "../toolText";
import styles from "./Reply.module.css";
import { ToolCall } from "./ToolCall";

type Select = (stepId: string | null) => void;

export function shownParts(turn: Turn): Part[] {
  const isProse = (part: Part) => part.kind === "text" || part.kind === "reasoning";
  const parts = turn.parts.filter((part) => (isProse(part) ? /\S/.test(part.text) : part.kind !== "log"));
  if (turn.status !== "running") return parts;
  // Tracing may see a call before the agent reports it. The server joins the two only when the turn is next fetched.
  const reported = new Set(parts.flatMap((part) => (part.kind === "tool_call" && !part.seen_by ? part.call_id : [])));
  return parts.filter((part) => !(part.kind === "tool_call" && part.seen_by && reported.has(part.call_id)));
}

/** A span's time is preferred, as in the timeline, because the stream's time includes the wait around the tool. */
function toolTime({ duration_ms, step_id }: Part, { steps }: Turn): { durationMs: number | null; estimated: boolean } {
  const step = steps.find(({ id, kind }) => id === step_id && kind === "tool");
  const isTimed = duration_ms !== null || step?.unfinished;
  return { durationMs: isTimed ? (step?.duration_ms ?? duration_ms) : null, estimated: !!step?.estimated };
}

type Props = { turn: Turn; parts: Part[]; passedOver: boolean; selectedStep: string | null; onSelect: Select };

/** Shows a reply's parts in order, with a name wherever another agent takes over. */
export function ReplyParts({ turn, parts, passedOver, selectedStep, onSelect }: Props) {
  const running = turn.status === "running";
  return parts.map((part, index) => {
    const selected = selectedStep !== null && part.step_id === selectedStep;
    const growing = running && index === parts.length - 1;
    const newAuthor = part.author !== (parts[index - 1]?.author ?? null);
    return (
      <Fragment key={part.id}>
        {newAuthor && <p className={styles.author}>{part.author ?? turn.agent_name}</p>}
        <div className={cx(part.author && styles.delegated, part.kind === "text" && styles.prose)}>
          {part.kind === "tool_call" && (
            <ToolCall
              {...{ running, passedOver, selected, onSelect }}
              call={part}
              mark={markOf(
                turn.steps.find(({ id }) => id === part.step_id),
                part,
              )}
              hidden={turn.steps.some(({ id, hidden }) => hidden && id === part.step_id)}
              {...toolTime(part, turn)}
              paused={turn.pending.some((item) => item.call_id === part.call_id)}
            />
          )}
          {part.kind === "reasoning" && <Reasoning {...{ part, growing, selected }} />}
          {part.kind === "text" && <Text {...{ part, growing, selected, onSelect }} />}
          {part.kind === "file" && <AgentFile part={part} />}
        </div>
      </Fragment>
    );
  });
}

type PartProps = { part: Part; growing: boolean; selected: boolean };

const Text = memo(function Text({ part, growing, selected, onSelect }: PartProps & { onSelect: Select }) {
  const value = useMemo(() => (growing ? undefined : structured(part.text)), [growing, part.text]);
  const mayBecomeJson = growing && /^\s*(\{\s*"|\[\s*[{"])/.test(part.text);

  // A click on text changes the selection only if the inspector is already open, because the user may just be reading.
  function onClick({ target }: MouseEvent) {
    const onControl = target instanceof Element && target.closest("a, button");
    if (!onControl && getSelection()?.isCollapsed && useSession.getState().inspectorOpen) onSelect(part.step_id);
  }

  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: a shortcut for the pointer; the figures are the button
    // biome-ignore lint/a11y/useKeyWithClickEvents: as above
    <div className={cx(styles.text, selected && styles.lit)} onClick={onClick}>
      {value !== undefined ? (
        <JsonView value={value} openDepth={3} />
      ) : mayBecomeJson ? (
        <pre className={styles.raw}>{part.text}</pre>
      ) : (
        <Markdown text={part.text} />
      )}
    </div>
  );
});

const Reasoning = memo(function Reasoning({ part, growing, selected }: PartProps) {
  const [open, setOpen] = useState(false);
  // While the text grows, its latest line is shown as a sign of progress.
  const latestLine = growing ? part.text.slice(-400).trimEnd().split("\n").at(-1) : part.text.slice(0, 200);
  return (
    <div className={cx(styles.reasoning, selected && styles.lit)}>
      <button type="button" aria-expanded={open} onClick={() => setOpen(!open)}>
        <ChevronRight />
        Reasoning
        <span className={styles.latestLine} aria-hidden>
          {!open && latestLine}
        </span>
        {part.duration_ms !== null && formatDuration(part.duration_ms)}
      </button>
      {open && (
        <p dir="auto" lang={languageOf(part.text)}>
          {part.text}
        </p>
      )}
    </div>
  );
});
