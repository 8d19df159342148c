import { Check, ChevronRight, CircleAlert, CircleDashed, LoaderCircle } from "lucide-react";
import { memo, useMemo, useState } from "react";
import { stringifyJson } from "../../../api";
import { type Mark, StepMark, type ToolCallPart } from "../../../live";
import { Badge, CopyButton, cx, formatDuration, JsonView } from "../../../ui";
import { clipped, firstLine, namedArguments, readsAsError, structured } from "../toolText";
import styles from "./ToolCall.module.css";

type Props = {
  call: ToolCallPart;
  mark: Mark | null;
  /** The agent never saw the call. */
  hidden: boolean;
  durationMs: number | null;
  /** The time is only an upper bound. */
  estimated: boolean;
  running: boolean;
  /** The turn paused for this call. */
  paused: boolean;
  /** The conversation went on without an answer to what its turn waited for. */
  passedOver: boolean;
  selected: boolean;
  onSelect: (stepId: string | null) => void;
};

export const ToolCall = memo(function ToolCall({
  call,
  mark,
  hidden,
  durationMs,
  estimated,
  running,
  paused,
  passedOver,
  selected,
  onSelect,
}: Props) {
  const [open, setOpen] = useState(false);
  const result = useMemo(
    () => (call.result === null ? null : { line: firstLine(call.result), isError: readsAsError(call.result) }),
    [call.result],
  );
  const failed = call.error !== null || !!result?.isError;
  const answered = failed || result !== null || call.answered_by !== null;
  const waits = paused ? "paused for an answer" : call.left_to_client ? "left to the client" : "no result";
  const isClosed = passedOver && (paused || call.left_to_client);
  const unanswered = running ? "…" : isClosed ? "closed without running" : waits;
  return (
    <div className={cx(styles.call, selected && styles.selected)}>
      <button type="button" className={styles.summary} aria-current={selected} onClick={() => onSelect(call.step_id)}>
        {failed || call.malformed ? (
          <CircleAlert className={styles.red} aria-label="Failed" />
        ) : answered ? (
          <Check aria-label="Done" />
        ) : running ? (
          <LoaderCircle className={styles.running} aria-label="Running" />
        ) : (
          <CircleDashed aria-label="Unanswered" />
        )}
        <code className={styles.signature}>
          <b>{call.name || "unnamed tool"}</b>(<Arguments text={call.text} />)
        </code>
        <span className={styles.marks}>
          {call.malformed && <Badge tone="red">malformed</Badge>}
          <StepMark mark={mark} />
          {durationMs !== null && (
            <span title={estimated ? "An estimate: the time between the model calls around it." : undefined}>
              {estimated && "≤ "}
              {formatDuration(durationMs)}
            </span>
          )}
        </span>
        <code className={cx(styles.outcome, failed && styles.red)}>
          {call.error !== null
            ? `error: ${firstLine(call.error)}`
            : answered
              ? result?.line || "empty result"
              : unanswered}
        </code>
      </button>
      <button
        type="button"
        className={styles.toggle}
        aria-expanded={open}
        aria-label={`Details of ${call.name}`}
        title="Arguments and result in full"
        onClick={() => setOpen(!open)}
      >
        <ChevronRight />
      </button>
      {hidden && <p className={styles.unused}>Hidden from the agent: Greenroom answered the model itself.</p>}
      {call.unused_mock && (
        <p className={styles.unused}>
          <Badge tone="amber">mock not applied</Badge>
          <span>
            The tool ran inside the agent. The mock: <code>{firstLine(stringifyJson(call.unused_mock))}</code>
          </span>
        </p>
      )}
      {open && (
        <dl className={styles.details}>
          <Value name="Arguments" text={call.text || "{}"} />
          {call.result !== null && <Value name="Result" text={call.result} />}
          {call.error !== null && <Value name="Error" text={call.error} />}
        </dl>
      )}
    </div>
  );
});

export const Arguments = memo(function Arguments({ text }: { text: string }) {
  return (
    namedArguments(text)?.map(({ name, value, isText }, index) => (
      <span key={name}>
        {index > 0 && ", "}
        {name}: <span className={isText ? styles.string : styles.other}>{value}</span>
      </span>
    )) ?? clipped(text, 400)
  );
});

function Value({ name, text }: { name: string; text: string }) {
  const value = useMemo(() => structured(text), [text]);
  return (
    <>
      <dt>
        {name}
        <CopyButton text={text} label={`Copy ${name.toLowerCase()}`} />
      </dt>
      <dd>{value === undefined ? <pre>{text}</pre> : <JsonView value={value} openDepth={3} />}</dd>
    </>
  );
}
