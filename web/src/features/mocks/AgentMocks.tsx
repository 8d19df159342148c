import { useQuery } from "@tanstack/react-query";
import { agentPath, api, type Schemas } from "../../api";
import { useBranch } from "../../live";
import { type Mode, useSession } from "../../session";
import { CopyLine, Notice } from "../../ui";
import { useAgent, useAgentStatus } from "../agents";
import MocksDialog from "./MocksDialog";
import type { SeenCall } from "./rows";
import { setMocks, useMocks } from "./useMocks";

/** Where the agent is being used, if not in the open chat. */
export type Place = { conversationId: string | null; mode: Mode };
type Props = { agentId: string; place?: Place; call?: SeenCall; onClose: () => void };

/** Edits the mocks that go with each message to one agent. */
export default function AgentMocks({ agentId, place, call, onClose }: Props) {
  const session = useSession();
  const { conversationId, mode } = place ?? session;
  const mocks = useMocks(agentId);
  const agent = useAgent(agentId).data;
  const calls = useBranch(conversationId).flatMap((turn) => turn.tool_calls);
  const leavesToolsToClient = useAgentStatus(agentId).data?.protocol?.abilities.client_tools;
  const inside = useQuery({
    queryKey: ["mocks", "inside", agentId],
    queryFn: () => api.get<Schemas["AgentInside"]>(`${agentPath(agentId)}/inside`),
    enabled: mode === "agent",
    staleTime: 0,
  }).data;
  const ranInside = calls.some(({ answered_by }) => answered_by === "agent");
  const cannotHold = mode === "agent" && inside && !inside.started && (ranInside || leavesToolsToClient === false);
  return (
    <MocksDialog
      mocks={mocks}
      call={call}
      tools={[...(inside?.tools ?? []), ...(agent?.tools ?? []), ...calls].map(({ name }) => name)}
      notice={cannotHold && <StartOffer inside={inside} name={agent?.name ?? agentId} />}
      onApply={(changed) => setMocks(agentId, changed)}
      onClose={onClose}
    />
  );
}

function StartOffer({ inside, name }: { inside: Schemas["AgentInside"]; name: string }) {
  const quoted = /^[\w.-]+$/.test(name) ? name : `'${name.replaceAll("'", "'\\''")}'`;
  return (
    <>
      <Notice tone="amber">
        This agent runs tools itself, where no mock can stop them. While one of those is mocked, Greenroom sends it no
        message. {inside.advice}
      </Notice>
      {inside.needs_command && (
        <CopyLine label="Copy the command" text={`greenroom run --agent ${quoted} -- COMMAND`} />
      )}
    </>
  );
}
