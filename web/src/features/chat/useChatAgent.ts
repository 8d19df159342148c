import type { Schemas } from "../../api";
import { useConversationValue } from "../../live";
import { useRole } from "../../session";
import { useAgentStatus, useIsAgentGone } from "../agents";

type Abilities = Pick<Schemas["Abilities"], "history" | "forks"> & { file_types: string[] | null };

// Model mode talks to the gateway, so the agent's status does not apply.
const MODEL_ABILITIES: Abilities = { history: "client", forks: true, file_types: null };

export function useAbilities(agentId: string | null, mode: "agent" | "model"): Abilities | undefined {
  const status = useAgentStatus(mode === "agent" ? agentId : null);
  return mode === "model" ? MODEL_ABILITIES : status.data?.protocol?.abilities;
}

export function useReadOnlyReason(conversationId: string | null): string | undefined {
  const mine = useConversationValue(conversationId, ({ record }) => record?.mine ?? true);
  const isGone = useIsAgentGone(useConversationValue(conversationId, ({ record }) => record?.agent_id));
  if (useRole() === "viewer") return "Viewers can read conversations, but not send messages.";
  if (!mine) return "A teammate shared this conversation. Only its owner can continue it.";
  return isGone ? "Choose an agent to go on with." : undefined;
}
