import { lazy, type ReactNode, useEffect, useMemo, useRef, useState } from "react";
import { type NewTurn, readTurns, sendTurn, useConversationValue, useRunningTurnId } from "../../live";
import { useSession } from "../../session";
import { ErrorBoundary, toast, toastFailure } from "../../ui";
import { useMocks } from "../mocks";
import type { Question } from "./ForkWarning";
import { isFork, repeatedTurns } from "./forks";
import { Busy, TurnActions } from "./turnActions";
import { useAbilities, useReadOnlyReason } from "./useChatAgent";

const ForkWarning = lazy(() => import("./ForkWarning"));

/** Lets the turns of one conversation be edited, rerun, retried and answered. */
export function TurnActionsProvider({ conversationId, children }: { conversationId: string; children: ReactNode }) {
  const record = useConversationValue(conversationId, (conversation) => conversation.record);
  const abilities = useAbilities(record?.agent_id ?? null, record?.mode ?? "agent");
  const mocks = useMocks(record?.agent_id ?? null);
  const readOnly = !!useReadOnlyReason(conversationId);
  const running = useRunningTurnId(conversationId) !== null;
  const [posting, setPosting] = useState(false);
  const [question, setQuestion] = useState<Question | null>(null);

  async function send(parentId: string | null, message: NewTurn): Promise<boolean> {
    if (posting) return false;
    if (running) {
      toast("A reply is still running. Wait for it, or stop it.");
      return false;
    }
    const turns = readTurns(conversationId);
    // While the agent's abilities are unknown, an agent that has a session is assumed to hold the history.
    const forks = abilities?.forks ?? !turns.some((turn) => turn.session);
    if (!forks && isFork(turns, parentId, message.text ?? "")) {
      const repeated = repeatedTurns(turns, parentId);
      const agreed = await new Promise<boolean>((answer) => setQuestion({ repeated, answer }));
      setQuestion(null);
      if (!agreed) return false;
    }
    setPosting(true);
    try {
      await sendTurn(conversationId, { ...message, mocks, parent_id: parentId });
      if (useSession.getState().conversationId === conversationId) useSession.getState().select(null);
      return true;
    } catch (error) {
      toastFailure(error);
      return false;
    } finally {
      setPosting(false);
    }
  }

  const latest = useRef(send);
  useEffect(() => {
    latest.current = send;
  });
  const actions = useMemo(
    () => ({ readOnly, send: (...given: Parameters<typeof send>) => latest.current(...given) }),
    [readOnly],
  );

  return (
    <TurnActions value={actions}>
      <Busy value={running || posting}>{children}</Busy>
      <ErrorBoundary>{question && <ForkWarning {...question} agentId={record?.agent_id} />}</ErrorBoundary>
    </TurnActions>
  );
}
