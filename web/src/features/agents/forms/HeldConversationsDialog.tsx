import { RefreshCw } from "lucide-react";
import { Button, Dialog, Empty, Failure, formatWhen, JsonView, Skeleton } from "../../../ui";
import { closeAgentDialog } from "../dialogs";
import type { Agent } from "../useAgents";
import { useHeldConversations, useOpenHeld } from "../useHeldConversations";
import { useOverrides } from "../useOverrides";
import styles from "./forms.module.css";

export function HeldConversationsDialog({ agent }: { agent: Agent }) {
  const { overrides } = useOverrides();
  const held = useHeldConversations(agent.id, overrides);
  const open = useOpenHeld(agent.id, overrides);
  const user = overrides.user ?? agent.user;
  const error = held.error ?? open.error;
  return (
    <Dialog
      title="Conversations"
      description={`What the agent itself holds${user ? ` for ${user}` : ""}. Open one to read it and go on.`}
      onOpenChange={closeAgentDialog}
      footer={
        <Button icon={<RefreshCw />} busy={held.isFetching} onClick={() => held.refetch()}>
          Refresh
        </Button>
      }
    >
      {held.isPending && <Skeleton label="Asking the agent" />}
      {error && <Failure error={error} />}
      {held.data?.items.length === 0 && <Empty>The agent holds no conversations yet.</Empty>}
      <ul className={styles.held}>
        {held.data?.items.map(({ id, title, updated_at, details }, place) => (
          <li key={id || place}>
            {id ? (
              <button
                type="button"
                disabled={open.isPending}
                onClick={() => open.mutate(id, { onSuccess: closeAgentDialog })}
              >
                {title ? <span>{title}</span> : <code>{id}</code>}
                {updated_at && (
                  <time>{Number.isNaN(Date.parse(updated_at)) ? updated_at : formatWhen(updated_at)}</time>
                )}
              </button>
            ) : (
              <JsonView value={details} />
            )}
          </li>
        ))}
      </ul>
    </Dialog>
  );
}
