import type { ReactNode } from "react";
import type { Schemas } from "../../../api";
import type { Step, Turn } from "../../../live";
import { useSession } from "../../../session";
import { Badge, cx, formatBytes, plural } from "../../../ui";
import { type CallSummary, type ModelCall, useWholeCall } from "../queries";
import { callNumbers } from "../steps";
import { Context } from "./Context";
import transcript from "./Details.module.css";
import styles from "./ModelStep.module.css";
import { Fetched, Fold, LongText, Nothing } from "./pieces";
import { CallEnding, ToolDefinitions, Transcript } from "./Transcript";

type MessageRun = Schemas["MessageRun"];
type Props = { turnId: string; step: Step; summary: CallSummary };

const SYSTEM_ROLES = ["system", "developer"];

/** A model call as what it added to the call before it. The rest is fetched when it is unfolded. */
export function ModelStep({ earlier, ...props }: Props & { earlier: ReactNode }) {
  const { turnId, step, summary } = props;
  const { runs } = summary.changes;
  const inCall = (show: (call: ModelCall) => ReactNode) => <InCall turnId={turnId} step={step} show={show} />;
  return (
    <>
      {summary.context.length > 0 && <Context step={step} summary={summary} inCall={inCall} />}
      {runs.length === 0 && !step.content_dropped && (
        <Nothing>
          {summary.has_request
            ? "This request holds no messages. It is shown whole under Request."
            : "The agent did not report what it sent to the model."}
        </Nothing>
      )}
      {runs.length > 0 && summary.earlier && (
        <p className={styles.since}>
          {summary.earlier.is_known ? (
            <>
              <span>Since {earlier}:</span>
              <Verdicts summary={summary} />
            </>
          ) : (
            <span>Shown whole, since the request of {earlier} is unknown.</span>
          )}
        </p>
      )}
      {summary.earlier?.is_known ? (
        <ol aria-label="Sent to the model" className={styles.runs}>
          {runs.map((run) => (
            <li key={`${run.change} ${run.start}`} className={styles[run.change]}>
              <RunView {...props} run={run} />
            </li>
          ))}
        </ol>
      ) : (
        <Transcript label="Sent to the model" messages={runs.flatMap(({ messages }) => messages)} />
      )}
      <CallEnding tools={summary.tools} parameters={summary.parameters} replies={summary.replies}>
        {inCall(({ tools }) => (
          <ToolDefinitions tools={tools} />
        ))}
      </CallEnding>
    </>
  );
}

function InCall({ turnId, step, show }: { turnId: string; step: Step; show: (call: ModelCall) => ReactNode }) {
  return <Fetched query={useWholeCall(turnId, step)}>{show}</Fetched>;
}

type EarlierProps = {
  turn: Turn;
  earlier: CallSummary["earlier"];
  stored: boolean;
  onSelect: (stepId: string) => void;
};

export function EarlierCall({ turn, earlier, stored, onSelect }: EarlierProps) {
  if (!earlier) return null;
  const { turn_id: turnId, step_id: stepId } = earlier;
  const isHere = turnId === turn.id;
  const name = isHere
    ? `call ${callNumbers(turn.steps).get(stepId) ?? "before"}`
    : turnId === turn.parent_id
      ? "the turn before"
      : "an earlier turn";
  if (!isHere && !stored) return name;
  return (
    <button
      type="button"
      onClick={() => (isHere ? onSelect(stepId) : useSession.getState().select({ turnId, stepId }))}
    >
      {name}
    </button>
  );
}

/** Growing is what a request normally does, so all else is amber. */
function Verdicts({ summary: { changes } }: { summary: CallSummary }) {
  const roles = (change: MessageRun["change"], system: boolean) =>
    changes.runs
      .flatMap((run) => (run.change === change ? run.roles : []))
      .filter((role) => SYSTEM_ROLES.includes(role) === system).length;
  const fates = ["added", "removed", "changed"] as const;
  const added = roles("added", false);
  const others = [
    roles("rewritten", true) + roles("removed", true) + roles("added", true) > 0 && "system prompt changed",
    roles("removed", false) > 0 && `${roles("removed", false)} removed`,
    roles("rewritten", false) > 0 && `${roles("rewritten", false)} rewritten`,
    ...fates.map((fate) => named("tool", changes.tools[fate], fate)),
    ...fates.map((fate) => named("parameter", changes.parameters[fate], fate)),
  ].filter((text) => text !== false);
  return (
    <>
      <span>{added ? `${plural(added, "message")} added` : others.length ? "" : "the same request again"}</span>
      {others.map((text) => (
        <Badge key={text} tone="amber">
          {text}
        </Badge>
      ))}
    </>
  );
}

function named(what: string, names: string[], fate: string): string | false {
  if (names.length === 0) return false;
  return `${names.length > 3 ? plural(names.length, what) : `${what}${names.length > 1 ? "s" : ""} ${names.join(", ")}`} ${fate}`;
}

function RunView({ turnId, step, summary: { earlier }, run }: Props & { run: MessageRun }) {
  const { change, start, roles, size, edits, edit_count } = run;
  if (change === "added") return <Transcript label="Added" messages={run.messages} />;
  const show = ({ messages }: ModelCall) => (
    <Transcript
      label={change === "same" ? "Unchanged" : change}
      messages={messages.slice(start, start + roles.length)}
    />
  );
  if (change === "rewritten") {
    return (
      <div className={transcript.message}>
        <span className={transcript.role}>{roles[0]}</span>
        <div className={transcript.blocks}>
          {edits.map((edit, index) => (
            <EditView key={index} edit={edit} />
          ))}
          {edit_count > edits.length && <Nothing>And {plural(edit_count - edits.length, "more place")}.</Nothing>}
          <Fold title="Whole message" note={formatBytes(size)}>
            <InCall turnId={turnId} step={step} show={show} />
          </Fold>
        </div>
      </div>
    );
  }
  const prompts = roles.filter((role) => SYSTEM_ROLES.includes(role)).length;
  const what = [prompts && "System prompt", roles.length > prompts && plural(roles.length - prompts, "message")];
  // What was removed is in the earlier call.
  const where =
    change === "removed" && earlier
      ? { turnId: earlier.turn_id, step: { ...step, id: earlier.step_id } }
      : { turnId, step };
  return (
    <Fold
      title={`${what.filter(Boolean).join(" and ")} ${change === "same" ? "unchanged" : "removed"}`}
      note={formatBytes(size)}
    >
      <InCall {...where} show={show} />
    </Fold>
  );
}

const INLINE_CHARS = 400;

function EditView({ edit: { before, removed, added, after } }: { edit: Schemas["Edit"] }) {
  const shown = (text: string) => (text.length > INLINE_CHARS ? <LongText text={text} /> : text);
  const look = (text: string) => cx(text.length > INLINE_CHARS && styles.long);
  return (
    <div className={styles.edit}>
      {before}
      {removed && <del className={look(removed)}>{shown(removed)}</del>}
      {added && <ins className={look(added)}>{shown(added)}</ins>}
      {after}
    </div>
  );
}
