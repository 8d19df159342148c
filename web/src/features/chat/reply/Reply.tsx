import { CircleSlash, RotateCw, Scissors, SquarePen } from "lucide-react";
import { useCallback } from "react";
import type { Turn } from "../../../live";
import { useSession } from "../../../session";
import { CopyButton, cx, Notice } from "../../../ui";
import { Traceback } from "../../agents";
import { ExportTestButton } from "../../tests";
import { CompareButton } from "../CompareButton";
import { SendingButton } from "../turnActions";
import { Busy } from "./Busy";
import styles from "./Reply.module.css";
import { ReplyFigures } from "./ReplyFigures";
import { ReplyParts, shownParts } from "./ReplyParts";
import { Asked, useSendAgain, Waiting } from "./Waiting";

/** `passedOver`: the next turn is a new message, and answers nothing that this one waited for. */
export function Reply({ turn, isLast, passedOver }: { turn: Turn; isLast: boolean; passedOver: boolean }) {
  const { id, conversation_id: conversationId } = turn;
  const selection = useSession((session) => (session.selection?.turnId === id ? session.selection : null));
  const select = useCallback(
    (stepId: string | null) => {
      const session = useSession.getState();
      if (session.comparing || session.conversationId === conversationId) session.select({ turnId: id, stepId });
    },
    [id, conversationId],
  );
  const running = turn.status === "running";
  const parts = shownParts(turn);
  return (
    <div className={cx(styles.reply, selection && styles.selected)} aria-busy={running}>
      <p className={styles.name}>
        <b>{turn.agent_name}</b>
        {turn.model && <span>{turn.model}</span>}
      </p>
      <div className={styles.body}>
        {turn.notices.map((notice) => (
          <Notice key={notice} className={styles.failure}>
            {notice}
          </Notice>
        ))}
        <ReplyParts {...{ turn, parts, passedOver }} selectedStep={selection?.stepId ?? null} onSelect={select} />
        {turn.gaps
          .filter((gap) => gap.cause === "server_down")
          .map((gap) => (
            <Notice key={gap.message} tone="amber" className={styles.failure}>
              {gap.message}
            </Notice>
          ))}
        {!running && <Ending turn={turn} isEmpty={parts.length === 0} isLast={isLast} />}
        {!running && (isLast ? <Waiting turn={turn} /> : <Asked turn={turn} passedOver={passedOver} />)}
      </div>
      <div className={styles.foot}>
        {running ? (
          <Busy turn={turn} parts={parts} />
        ) : (
          <>
            <ReplyFigures turn={turn} onClick={() => select(null)} />
            <div className={cx(styles.actions, !isLast && styles.onDemand)}>
              {turn.text && <CopyButton text={turn.text} showLabel />}
              <CompareButton conversationId={conversationId} turnId={id} />
              <ExportTestButton conversationId={conversationId} upToTurnId={id} />
            </div>
          </>
        )}
      </div>
    </div>
  );
}

function lastErrorLog(turn: Turn): string | undefined {
  return turn.parts.flatMap((part) => (part.kind === "log" && part.level === "error" ? [part.text] : [])).at(-1);
}

function Ending({ turn, isEmpty, isLast }: { turn: Turn; isEmpty: boolean; isLast: boolean }) {
  const { sendAgain, card } = useSendAgain(turn);
  if (turn.status === "failed") {
    // Sending again would only ask for the same lost session.
    const next =
      turn.error?.kind === "session_expired" ? (
        <SendingButton size="sm" icon={<SquarePen />} onClick={() => useSession.getState().newChat()}>
          Start a new chat
        </SendingButton>
      ) : (
        <SendingButton size="sm" icon={<RotateCw />} onClick={sendAgain}>
          Retry
        </SendingButton>
      );
    return (
      <>
        <Notice tone="red" className={styles.failure} action={isLast && next}>
          {turn.error?.message || "Error processing request."}
          {!!turn.agent.python && <Traceback text={lastErrorLog(turn)} />}
        </Notice>
        {card}
      </>
    );
  }
  if (turn.status === "cancelled") {
    return (
      <p className={styles.remark}>
        <CircleSlash />
        {isEmpty ? "Stopped before the agent replied." : "Stopped. The reply so far is kept."}
      </p>
    );
  }
  if (turn.truncated) {
    return (
      <p className={styles.remark}>
        <Scissors />
        The reply was cut short by the model's token limit. Raise the limit to get all of it.
      </p>
    );
  }
  return isEmpty && turn.status === "completed" && <p className={styles.remark}>The agent sent an empty reply.</p>;
}
