import { useMutation } from "@tanstack/react-query";
import { SlidersHorizontal } from "lucide-react";
import { agentPath, api, conversationPath, type Page, type Schemas, stringifyJson } from "../../api";
import type { Step, Turn } from "../../live";
import { type Overrides, useSession } from "../../session";
import { Button, remember, toast, toastFailure, useLayout } from "../../ui";

/** A turn that was never stored, such as one in a test report, finds its agent by name. */
async function agentOf(turn: Turn): Promise<string> {
  try {
    const path = conversationPath(turn.conversation_id);
    return (await api.get<Schemas["Conversation"]>(path, { query: { brief: true } })).agent_id;
  } catch {
    return (await api.get<Schemas["AgentRecord"]>(agentPath(turn.agent_name))).id;
  }
}

/** Where the request went, if Greenroom itself sent it. */
async function providerOf(step: Step, turn: Turn): Promise<string | null> {
  if (typeof turn.agent.provider === "string") return turn.agent.provider;
  if (step.source !== "protocol") return null;
  const { items } = await api.get<Page<Schemas["Protocol"]>>("/protocols");
  return items.some(({ name, abilities }) => name === turn.protocol && abilities.is_model) ? "agent" : null;
}

export function OpenInModelModeButton({ turn, fetchStep }: { turn: Turn; fetchStep: () => Promise<Step> }) {
  const { sheet } = useLayout();
  const open = useMutation({
    async mutationFn() {
      const step = await fetchStep();
      const url = typeof step.attributes?.url === "string" ? step.attributes.url : null;
      const asked = { request: step.request, turn_id: turn.id, step_id: step.id, url };
      const [prompt, agentId, provider] = await Promise.all([
        api.post<Schemas["Prompt"]>("/prompts", asked),
        agentOf(turn),
        providerOf(step, turn),
      ]);
      const overrides: Overrides = {
        ...prompt,
        model: prompt.model ?? step.model,
        provider: prompt.provider ?? provider,
      };
      const session = useSession.getState();
      remember("modelPanelOpen", true);
      session.newChat({ agentId, mode: "model", overrides });
      if (sheet) session.setInspectorOpen(false);
      await session.ensureConversation();
      if (stringifyJson(prompt).includes("[redacted:")) {
        toast("Some secrets of this request are known only as [redacted:…]. Type over them before you run it.");
      }
    },
    onError: toastFailure,
  });
  return (
    <Button size="sm" icon={<SlidersHorizontal />} busy={open.isPending} onClick={() => open.mutate()}>
      Open in Model mode
    </Button>
  );
}
