import { MessageCircleQuestionMark } from "lucide-react";
import { lazy, use, useState } from "react";
import { readTurns, type Turn } from "../../../live";
import { ErrorBoundary } from "../../../ui";
import { sameMessage, TurnActions } from "../turnActions";
import styles from "./Waiting.module.css";
import { itemsOf } from "./waitingItems";

const WaitingCard = lazy(() => import("./WaitingCard"));

/** The card does not depend on the reply's text, because a pause may come without any. */
export function Waiting({ turn }: { turn: Turn }) {
  if (use(TurnActions).readOnly || itemsOf(turn).length === 0) return <Asked turn={turn} />;
  return (
    <ErrorBoundary>
      <WaitingCard turn={turn} />
    </ErrorBoundary>
  );
}

/** Shows the question of a turn that can no longer be answered. */
export function Asked({ turn, passedOver }: { turn: Turn; passedOver?: boolean }) {
  const asked = itemsOf(turn).filter((item) => item.kind !== "result");
  const prompts = asked.map(({ key, prompt }) => ({ key, prompt }));
  if (turn.pending.some((item) => item.kind === "authorization")) {
    prompts.push({ key: "authorization", prompt: "Paused for an authorization. See the table at the top." });
  }
  return prompts.map(({ key, prompt }) => (
    <p key={key} className={styles.asked}>
      <MessageCircleQuestionMark />
      {prompt}
      {passedOver && " Closed by the next message, which was no answer."}
    </p>
  ));
}

/** Sends the turn's message again. An approval is never repeated: `card` asks for it anew. */
export function useSendAgain(turn: Turn) {
  const actions = use(TurnActions);
  const [paused, setPaused] = useState<Turn | null>(null);

  function sendAgain() {
    const parent = readTurns(turn.conversation_id).find(({ id }) => id === turn.parent_id);
    const approved = turn.input.answers?.filter((answer) => answer.approved).map((answer) => answer.call_id);
    if (parent?.pending.some(({ kind, call_id }) => kind === "approval" && approved?.includes(call_id))) {
      setPaused(parent);
    } else void actions.send(turn.parent_id, sameMessage(turn));
  }

  const card = paused && (
    <ErrorBoundary>
      <WaitingCard turn={paused} onCancel={() => setPaused(null)} />
    </ErrorBoundary>
  );
  return { sendAgain, card };
}
