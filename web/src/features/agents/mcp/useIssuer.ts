import { useQuery } from "@tanstack/react-query";
import { agentPath, api, type Schemas } from "../../../api";
import type { Agent } from "../useAgents";

export const mcpServerPath = (agent: Agent, name: string) =>
  `${agentPath(agent.id)}/mcp-servers/${encodeURIComponent(name)}`;

/** The authorization server that an MCP server names. */
export function useIssuer(agent: Agent, name: string, enabled: boolean) {
  return useQuery({
    queryKey: ["mcpIssuer", agent.id, name, agent.mcp[name]?.url],
    queryFn: () => api.get<Schemas["ToolIssuer"]>(`${mcpServerPath(agent, name)}/issuer`),
    enabled,
  });
}
