import { useMutation } from "@tanstack/react-query";
import { ChevronDown, ChevronUp, Play } from "lucide-react";
import { useEffect } from "react";
import { branchThrough, changeConversation, sendTurn, useConversationValue } from "../../live";
import { useRole, useSession } from "../../session";
import { Button, cx, Failure, IconButton, toast, toastFailure, useRemembered } from "../../ui";
import { type Agent, useAgent, useChangeAgent } from "../agents";
import { useMocks } from "../mocks";
import { ModelChoice } from "./ModelChoice";
import styles from "./Models.module.css";
import { PromptTabs } from "./PromptTabs";
import { AS_THE_AGENT, differences, splitForRun, summaryOf, toSave } from "./settings";
import { useModelOverrides } from "./useModelOverrides";
import { useDestination } from "./useProviders";

export function ModelPanel() {
  const agent = useAgent(useSession((session) => session.agentId)).data;
  return agent ? <Panel key={agent.id} agent={agent} /> : null;
}

function Panel({ agent }: { agent: Agent }) {
  const modelOverrides = useModelOverrides();
  const [open, setOpen] = useRemembered("modelPanelOpen", true);
  const save = useChangeAgent();
  const run = useRun(agent, modelOverrides);
  const readOnly = useRole() === "viewer" || modelOverrides.readOnly;
  const editor = { agent, overrides: modelOverrides.overrides, onChange: modelOverrides.change, readOnly };
  const usual = { ...agent, provider: useDestination(agent, {}).id };
  const isEdited = Object.keys(differences(usual, modelOverrides.overrides)).length > 0;
  const error = modelOverrides.error ?? save.error ?? run.error;

  useEffect(() => {
    if (run.label === "Run") setOpen(true);
  }, [run.label, setOpen]);

  function saveToAgent() {
    const changes = toSave(usual, modelOverrides.current());
    const onSuccess = () => {
      modelOverrides.change(AS_THE_AGENT);
      toast(agent.source === "config" ? "Saved in greenroom.yaml." : `Saved to ${agent.name}.`);
    };
    save.mutate({ id: agent.id, changes }, { onSuccess });
  }

  const keeping = isEdited && !readOnly && (
    <div className={styles.keeping}>
      <Button size="sm" variant="ghost" onClick={() => modelOverrides.change(AS_THE_AGENT)}>
        Revert
      </Button>
      <Button size="sm" aria-label="Save to agent" busy={save.isPending} onClick={saveToAgent}>
        Save<span className={styles.wide}> to agent</span>
      </Button>
    </div>
  );
  return (
    <section aria-label="Model mode" className={cx(styles.panel, run.label === "Run" && styles.unsent)}>
      <div className={styles.inside}>
        <ModelChoice {...editor}>
          <div className={styles.actions}>
            {run.label && !readOnly && (
              <Button
                variant={run.label === "Run" ? "primary" : "secondary"}
                icon={<Play />}
                aria-label={run.label}
                title={run.label}
                aria-disabled={run.busy}
                onClick={() => run.busy || run.start()}
              >
                <span className={cx(run.label !== "Run" && styles.wide)}>{run.label}</span>
              </Button>
            )}
            <IconButton
              label="Prompt and parameters"
              aria-expanded={open}
              marked={!open && isEdited}
              icon={open ? <ChevronUp /> : <ChevronDown />}
              onClick={() => setOpen(!open)}
            />
          </div>
        </ModelChoice>
        {error && <Failure error={error} />}
        {open && <PromptTabs {...editor} actions={keeping} />}
      </div>
    </section>
  );
}

/** Runs the loaded messages or, as a branch, the latest message again. */
function useRun(agent: Agent, modelOverrides: ReturnType<typeof useModelOverrides>) {
  const conversationId = useSession((session) => session.conversationId);
  const mocks = useMocks(agent.id);
  const { input, turnId, parentId, running } = useConversationValue(conversationId, ({ turns, shownId }) => {
    const last = branchThrough(turns, shownId).findLast((turn) => !turn.input.answers?.length);
    return {
      input: last?.input,
      turnId: last?.id,
      parentId: last?.parent_id,
      running: turns.some((turn) => turn.status === "running"),
    };
  });
  const sending = useMutation({ mutationFn: (sent: Promise<unknown>) => sent });

  async function send() {
    const id = conversationId ?? (await useSession.getState().ensureConversation());
    if (input) {
      const again = { text: input.text, is_json: !!input.is_json, based_on: turnId };
      return sendTurn(id, { ...again, mocks, parent_id: parentId });
    }
    const messages = modelOverrides.current().messages ?? agent.messages;
    const { earlier, text } = splitForRun(messages);
    modelOverrides.change({ messages: earlier });
    // A turn with no text of its own would leave the conversation untitled.
    const title = text
      ? ""
      : summaryOf(earlier.findLast(({ role }) => role === "user"))
          .slice(0, 100)
          .trim();
    if (title) changeConversation(id, { title }).catch(toastFailure);
    return sendTurn(id, { text, mocks, parent_id: null }).catch((error) => {
      modelOverrides.change({ messages });
      throw error;
    });
  }

  const hasMessages = (modelOverrides.overrides.messages ?? agent.messages).length > 0;
  return {
    label: input ? "Run again" : hasMessages ? "Run" : null,
    busy: running || sending.isPending,
    error: sending.error,
    start: () => sending.mutate(send()),
  };
}
