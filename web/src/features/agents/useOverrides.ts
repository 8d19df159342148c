import { changeConversation, useConversationValue } from "../../live";
import { type Overrides, useSession } from "../../session";
import { toastFailure } from "../../ui";

/** Gives this conversation's own settings. The agent's session begins with them, so a later change starts a new chat. */
export function useOverrides() {
  const conversationId = useSession((session) => session.conversationId);
  const forNext = useSession((session) => session.overrides);
  const { stored, started } = useConversationValue(conversationId, ({ status, record, turns }) => ({
    stored: record?.overrides as Overrides | undefined,
    started: status === "loading" || turns.length > 0,
  }));

  function apply(overrides: Overrides) {
    const session = useSession.getState();
    if (started) session.newChat({ overrides });
    else session.setOverrides(overrides);
    // A new chat is stored with its first setting, so that a reload loses nothing.
    const id = started ? null : conversationId;
    (id ? changeConversation(id, { overrides }) : session.ensureConversation()).catch(toastFailure);
  }

  return { overrides: stored ?? forNext, started, apply };
}
