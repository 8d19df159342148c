import { useState } from "react";
import { useSession } from "../../../session";
import { Button, ConfirmDialog, Failure, Tabs } from "../../../ui";
import { closeAgentDialog } from "../dialogs";
import { McpServers } from "../mcp/McpServers";
import {
  type Agent,
  hasRuntime,
  useChangeAgent,
  useCreateAgent,
  useDeleteAgent,
  useIsAgentGone,
  wouldEraseSecrets,
} from "../useAgents";
import { AdvancedFields, ConnectionFields, ModelFields } from "./AgentFields";
import { AgentFormDialog } from "./AgentFormDialog";
import { type Draft, draftProblem, fromDraft, toDraft } from "./draft";
import styles from "./forms.module.css";
import { differences, SAVED_IN_FILE, withoutBlanks } from "./values";

const TABS = [
  { value: "connection", label: "Connection" },
  { value: "model", label: "Model" },
  { value: "tools", label: "Tools" },
  { value: "advanced", label: "Advanced" },
];

/** Adds an agent, or edits the one given. */
export function AgentDialog({ agent }: { agent?: Agent }) {
  const [initial] = useState(() => toDraft(agent));
  const [draft, setDraft] = useState(initial);
  const [tab, setTab] = useState("connection");
  const [refusal, setRefusal] = useState<string>();
  const [deleting, setDeleting] = useState(false);
  // A conversation whose agent is gone stays open, so that it can go on with the new one.
  const isStranded = useIsAgentGone(useSession((session) => session.conversationId && session.agentId));
  const create = useCreateAgent();
  const change = useChangeAgent();

  function edit(part: Partial<Draft>) {
    setDraft({ ...draft, ...part });
    setRefusal(undefined);
  }

  function saved(result: Agent) {
    closeAgentDialog();
    if (result.id === agent?.id && result.url === agent.url) return;
    if (!agent && isStranded) return;
    useSession.getState().newChat({ agentId: result.id, ...(!hasRuntime(result) && { mode: "model" }) });
  }

  function save() {
    const problem = draftProblem(draft, agent?.source !== "address");
    setRefusal(problem?.message);
    if (problem) setTab(problem.tab);
    else if (!agent) create.mutate(withoutBlanks(fromDraft(draft)), { onSuccess: saved });
    else
      change.mutate({ id: agent.id, changes: differences(fromDraft(initial), fromDraft(draft)) }, { onSuccess: saved });
  }

  const erasure = wouldEraseSecrets(change.error) ? change.error : null;
  const fields = { agent, draft, edit };
  return (
    <>
      <AgentFormDialog
        title={agent ? "Agent settings" : "Add an agent"}
        description={agent?.source === "config" && SAVED_IN_FILE}
        onSave={save}
        saving={create.isPending || change.isPending}
        error={refusal ?? create.error ?? (erasure ? null : change.error)}
        aside={
          agent &&
          ["saved", "address", "config"].includes(agent.source) && (
            <Button variant="danger" onClick={() => setDeleting(true)}>
              Delete
            </Button>
          )
        }
      >
        <Tabs
          label="Settings"
          value={tab}
          onChange={setTab}
          tabs={TABS.filter(({ value }) => agent || value !== "tools")}
          className={styles.tabs}
        >
          <div className={styles.fields}>
            {tab === "connection" && <ConnectionFields {...fields} />}
            {tab === "model" && <ModelFields {...fields} />}
            {tab === "tools" && agent && <McpServers agent={agent} />}
            {tab === "advanced" && <AdvancedFields {...fields} />}
          </div>
        </Tabs>
      </AgentFormDialog>
      {erasure && (
        <ConfirmDialog
          title="Erase this agent's secrets?"
          confirmLabel="Erase and save"
          cancelLabel="Go back"
          onCancel={change.reset}
          onConfirm={() =>
            change.variables && change.mutate({ ...change.variables, eraseSecrets: true }, { onSuccess: saved })
          }
        >
          <p>{erasure.message} You can enter them again afterwards.</p>
        </ConfirmDialog>
      )}
      {deleting && agent && <ConfirmDeletion agent={agent} onCancel={() => setDeleting(false)} />}
    </>
  );
}

function ConfirmDeletion({ agent, onCancel }: { agent: Agent; onCancel: () => void }) {
  const remove = useDeleteAgent();
  return (
    <ConfirmDialog
      title={`Delete ${agent.name}?`}
      confirmLabel="Delete the agent"
      busy={remove.isPending}
      onConfirm={() => remove.mutate(agent.id)}
      onCancel={onCancel}
    >
      <p>
        {agent.source === "config" && "It is removed from greenroom.yaml. "}Its settings and stored secrets are erased.
        Conversations with it stay in history, and can go on with another agent.
      </p>
      {remove.error && <Failure error={remove.error} />}
    </ConfirmDialog>
  );
}
