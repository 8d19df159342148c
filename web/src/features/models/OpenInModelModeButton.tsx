import { useMutation } from "@tanstack/react-query";
import { SlidersHorizontal } from "lucide-react";
import { api, type Schemas } from "../../api";
import type { Step, Turn } from "../../live";
import { type Overrides, useSession } from "../../session";
import { Button, errorMessage, remember, toast, useLayout } from "../../ui";

/** The turn's own conversation, unless the turn was never stored, as in a test report. */
async function originOf(turn: Turn): Promise<{ agentId: string; provider?: string | null }> {
  try {
    const path = `/conversations/${encodeURIComponent(turn.conversation_id)}`;
    const record = await api.get<Schemas["Conversation"]>(path, { query: { brief: true } });
    return { agentId: record.agent_id, provider: providerOf(turn) };
  } catch {
    const agent = await api.get<Schemas["AgentRecord"]>(`/agents/${encodeURIComponent(turn.agent_name)}`);
    return { agentId: agent.id, provider: providerOf(turn) };
  }
}

function providerOf({ agent, protocol }: Turn): string | null {
  return protocol && typeof agent.provider === "string" ? agent.provider : null;
}

export function OpenInModelModeButton({ step, turn }: { step: Step; turn: Turn }) {
  const { sheet } = useLayout();
  const open = useMutation({
    async mutationFn() {
      const [prompt, { agentId, provider }] = await Promise.all([
        api.post<Schemas["Prompt"]>("/prompts", { request: step.request }),
        originOf(turn),
      ]);
      const overrides: Overrides = { ...prompt, model: prompt.model ?? step.model, provider };
      const session = useSession.getState();
      remember("modelPanelOpen", true);
      session.newChat({ agentId, mode: "model", overrides });
      if (sheet) session.setInspectorOpen(false);
      await session.ensureConversation();
    },
    onError: (error) => toast(errorMessage(error)),
  });
  if (step.kind !== "model" || step.request == null) return null;
  return (
    <Button size="sm" icon={<SlidersHorizontal />} busy={open.isPending} onClick={() => open.mutate()}>
      Open in Model mode
    </Button>
  );
}
