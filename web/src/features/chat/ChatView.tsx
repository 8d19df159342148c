import { UserRound } from "lucide-react";
import { lazy, Suspense, useEffect, useRef, useState } from "react";
import { branchThrough, sendTurn, stopTurn, useConversationValue, useRunningTurnId, useSocketState } from "../../live";
import { useCommands, useSession } from "../../session";
import { IconButton, Notice, toastFailure } from "../../ui";
import { AttachMenu, Documents, DropZone, useAttachments } from "../attachments";
import { ToolAuthorizations } from "../authorization";
import { Composer, type ComposerHandle, type Outgoing, readDraft } from "../composer";
import { WorkerConsole } from "../inspector";
import { MocksButton, useMocks } from "../mocks";
import styles from "./Chat.module.css";
import { ConversationLog } from "./ConversationLog";
import { NewChat } from "./NewChat";
import { overridesCard } from "./reply/waitingItems";
import { useAbilities, useReadOnlyReason } from "./useChatAgent";
import { useDraftKey } from "./useDraftKey";

const SimulatedUser = lazy(() => import("./simulation/SimulatedUser"));
const SIMULATE = "Simulate a user";
const WHILE_WAITING = {
  approval: "Yes or no. Anything else drops the call",
  input: "Answer the agent",
  authorization: "Answer the agent, or say something else",
};

const storedConversation = () => useSession.getState().ensureConversation();

export function ChatView() {
  const conversationId = useSession((session) => session.conversationId);
  const agentId = useSession((session) => session.agentId);
  const mode = useSession((session) => session.mode);
  const runningId = useRunningTurnId(conversationId);
  const paused = useConversationValue(conversationId, ({ turns, shownId }) => {
    const last = branchThrough(turns, shownId).at(-1);
    return last?.status === "input_required" ? last : null;
  });
  const waitsFor = paused?.pending[0]?.kind;
  const newestId = useConversationValue(conversationId, ({ turns }) => turns.at(-1)?.id);
  const readOnly = useReadOnlyReason(conversationId);
  const abilities = useAbilities(agentId, mode);
  const mocks = useMocks(agentId);
  const link = useSocketState();
  const composer = useRef<ComposerHandle>(null);
  // Each opening counts up, so that the dialog comes back even while the last result is still shown.
  const [simulation, setSimulation] = useState(0);
  const simulate = () => setSimulation((count) => count + 1);
  const canSimulate = !!agentId && !readOnly && !runningId;
  const draftKey = useDraftKey(conversationId);
  const files = useAttachments({
    conversationId,
    nativeTypes: abilities?.file_types ?? null,
    readOnly: !!readOnly,
    store: storedConversation,
    // If the user is writing a message, the extracted text waits to be sent with it.
    onExtracted: () => !readDraft(draftKey).trim() && !waitsFor && composer.current?.send(),
  });

  // An approval card or message editor is removed after it sends, so the focus is moved to the text box.
  useEffect(() => {
    if (!newestId || !matchMedia("(hover: hover)").matches) return;
    const frame = requestAnimationFrame(() => {
      if (document.activeElement === document.body && getSelection()?.type !== "Range") composer.current?.focus();
    });
    return () => cancelAnimationFrame(frame);
  }, [newestId]);

  async function send(message: Outgoing) {
    if (paused && overridesCard(message.text, paused)) {
      throw new Error("A yes would approve what you have refused or edited above. Answer there.");
    }
    await sendTurn(await storedConversation(), { ...message, mocks });
    useSession.getState().select(null);
  }

  const stop = () => (runningId ? stopTurn(runningId) : Promise.resolve());
  useCommands([
    { group: "Chat", label: "Write a message", run: () => setTimeout(() => composer.current?.focus()) },
    ...(canSimulate ? [{ group: "Chat", label: SIMULATE, run: simulate }] : []),
    ...(runningId ? [{ group: "Chat", label: "Stop the reply", run: () => stop().catch(toastFailure) }] : []),
  ]);

  const top = <ToolAuthorizations conversationId={conversationId} agentId={agentId} />;
  const empty = <NewChat onSend={readOnly ? undefined : send} />;
  return (
    <DropZone className={styles.chat} onFiles={files.add}>
      {conversationId ? (
        <ConversationLog conversationId={conversationId} top={top} empty={empty} />
      ) : (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
        <div className={styles.scroller} role="log" aria-label="Conversation" tabIndex={0}>
          <div className={styles.column}>
            {top}
            {empty}
          </div>
        </div>
      )}
      <div className={styles.dock}>
        {link === "lost" && (
          <Notice tone="amber">
            The connection to Greenroom is lost. This page reconnects by itself and catches up; your draft is kept.
          </Notice>
        )}
        <WorkerConsole />
        <Suspense>
          {simulation > 0 && (
            <SimulatedUser key={simulation} store={storedConversation} onClose={() => setSimulation(0)} />
          )}
        </Suspense>
        <Composer
          ref={composer}
          draftKey={draftKey}
          onSend={send}
          onStop={stop}
          running={runningId !== null}
          disabledReason={readOnly}
          placeholder={waitsFor && WHILE_WAITING[waitsFor]}
          files={files.state}
          onPaste={files.onPaste}
          above={<Documents files={files} agentHoldsHistory={abilities?.history === "agent"} />}
          tools={
            !readOnly && (
              <>
                <AttachMenu files={files} />
                <MocksButton agentId={agentId} />
                <IconButton label={SIMULATE} icon={<UserRound />} disabled={!canSimulate} onClick={simulate} />
              </>
            )
          }
        />
      </div>
    </DropZone>
  );
}
