import { useEffect, useRef } from "react";
import { useConversation } from "../../../live";
import { useSession } from "../../../session";
import { outcomeInChat } from "../steps";
import { finishedSteps } from "./workers";

/** Mirrors the Execution Log to the browser's console, from when the conversation is opened. */
export function WorkerConsole() {
  const conversationId = useSession((session) => session.conversationId);
  const { status, turns } = useConversation(conversationId);
  const seen = useRef({ steps: new Set<string>(), turns: new WeakSet<object>(), since: Date.now() });
  const loaded = useRef<string | null>(null);

  useEffect(() => {
    if (status !== "ready") return;
    const opening = loaded.current !== conversationId;
    loaded.current = conversationId;
    const { steps, turns: looked, since } = seen.current;
    for (const turn of turns.filter((each) => !looked.has(each.steps))) {
      looked.add(turn.steps);
      // The first turn of a new chat may have ended before its conversation is loaded.
      const isHistory = opening && turn.status !== "running" && Date.parse(turn.started_at) < since;
      for (const step of finishedSteps(turn).filter(({ id }) => !steps.has(turn.id + id))) {
        steps.add(turn.id + step.id);
        if (isHistory) continue;
        console.log(
          `[Worker Executed] type="${step.name.replaceAll("%", "%%")}", state=`,
          step.state ?? outcomeInChat(step, turn),
        );
      }
    }
  }, [conversationId, status, turns]);
  return null;
}
