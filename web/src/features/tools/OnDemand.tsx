import { lazy, Suspense } from "react";
import { useConversationValue } from "../../live";
import { type Agent, useAgent } from "../agents";

const Table = lazy(async () => ({ default: (await import("./AuthorizationTable")).AuthorizationTable }));
const Editor = lazy(async () => ({ default: (await import("./ServerList")).ServerList }));

type Id = string | null | undefined;

/** Most conversations have no tool to authorize, and load nothing for it. */
export function ToolAuthorizations({ conversationId, agentId }: { conversationId: Id; agentId: Id }) {
  const agent = useAgent(agentId).data;
  const wasAsked = useConversationValue(conversationId, ({ turns }) =>
    turns.some((turn) => turn.pending.some((item) => item.kind === "authorization")),
  );
  if (!agent || !(wasAsked || Object.values(agent.mcp).some((server) => server.url))) return null;
  return (
    <Suspense>
      <Table agent={agent} conversationId={conversationId ?? null} />
    </Suspense>
  );
}

export function McpServersEditor({ agent }: { agent: Agent }) {
  return (
    <Suspense>
      <Editor agent={agent} />
    </Suspense>
  );
}
