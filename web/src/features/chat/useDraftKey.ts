import { useLayoutEffect, useRef } from "react";
import { useConversationValue } from "../../live";
import { useSession } from "../../session";
import { moveDraft } from "../composer";

const NEW_CHAT = "new";

/**
 * Names the open conversation's draft. A new chat is stored as soon as it has a setting or a file, but history does
 * not list it until its first message. So until then it keeps the draft of a new chat, which can be found again.
 */
export function useDraftKey(conversationId: string | null): string {
  const justStored = useSession((session) => session.justStored);
  const isUnused = useConversationValue(
    conversationId,
    ({ status, turns }) => turns.length === 0 && (justStored || status === "ready"),
  );
  const unusedId = useRef<string | null>(null);
  useLayoutEffect(() => {
    if (conversationId && !isUnused && conversationId === unusedId.current) moveDraft(NEW_CHAT, conversationId);
    unusedId.current = isUnused ? conversationId : null;
  }, [conversationId, isUnused]);
  return conversationId && !isUnused ? conversationId : NEW_CHAT;
}
