import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { queryClient } from "../../api";
import { changeConversation, useConversationValue } from "../../live";
import { useRole } from "../../session";
import { Button, Field, NamedOptions, Notice, Select } from "../../ui";
import styles from "./AgentNotices.module.css";
import { openAgentDialog } from "./dialogs";
import { hasRuntime, useAgents } from "./useAgents";

/** Offers the agents that a conversation can go on with, once its own was deleted or was never here. */
export default function AgentGone({ conversationId }: { conversationId: string }) {
  const record = useConversationValue(conversationId, (conversation) => conversation.record);
  const agents = (useAgents().data ?? []).filter((agent) => record?.mode === "model" || hasRuntime(agent));
  const canChange = useRole() !== "viewer" && record?.mine;
  const [chosen, setChosen] = useState("");
  const move = useMutation({
    mutationFn: () => changeConversation(conversationId, { agent_id: chosen }),
    onSuccess: () => queryClient.invalidateQueries({ queryKey: ["history"] }),
  });
  if (!record) return null;
  return (
    <Notice tone="amber" className={styles.notice}>
      This conversation's agent, "{record.agent_name}", is not here.
      {canChange && (
        <div className={styles.choice}>
          <Field label="Go on with" error={move.error?.message} className={styles.inline}>
            <Select value={chosen} onChange={(event) => setChosen(event.target.value)}>
              <option value="" disabled>
                Choose an agent
              </option>
              <NamedOptions items={agents} />
            </Select>
          </Field>
          <Button variant="primary" disabled={!chosen} busy={move.isPending} onClick={() => move.mutate()}>
            Go on
          </Button>
          <Button onClick={() => openAgentDialog("add")}>Add an agent</Button>
        </div>
      )}
    </Notice>
  );
}
