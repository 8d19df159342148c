import { useMutation, useQuery } from "@tanstack/react-query";
import { agentPath, api, apiUrl, type Page, queryClient, type Schemas } from "../../api";
import { toast } from "../../ui";
import { type Agent, mcpServerPath } from "../agents";

export type Authorization = Schemas["ToolAuthorization"];

const POLL_MS = 1500;

export const authorizeUrl = (agent: Agent, server: string) => apiUrl(`${mcpServerPath(agent, server)}/authorize`);

type Watch = {
  enabled: boolean;
  /** A new pause may have changed the answer, so it is fetched again. */
  pausedTurnId?: string;
  followed: string[];
};

/** Polls while an authorization link has been followed but its server is not authorized yet. */
export function useAuthorizations(agent: Agent, { enabled, pausedTurnId, followed }: Watch) {
  const servers = Object.entries(agent.mcp).flatMap(([name, { url, headers, oauth }]) =>
    url ? [[name, url, headers, oauth]] : [],
  );
  return useQuery({
    queryKey: ["toolAuthorizations", agent.id, servers, pausedTurnId],
    queryFn: async () => (await api.get<Page<Authorization>>(`${agentPath(agent.id)}/tool-authorizations`)).items,
    enabled: enabled && servers.length > 0,
    staleTime: 0,
    placeholderData: (before, query) => (query?.queryKey[1] === agent.id ? before : undefined),
    refetchOnWindowFocus: true,
    refetchInterval: ({ state }) =>
      state.data?.some((row) => row.state === "not_authorized" && followed.includes(row.server)) ? POLL_MS : false,
    refetchIntervalInBackground: true,
  });
}

export function useRevoke(agent: Agent) {
  return useMutation({
    mutationFn: (server: string) => api.delete<Schemas["Revocation"]>(`${mcpServerPath(agent, server)}/authorization`),
    async onSuccess({ revoked }) {
      if (!revoked) toast("The tokens are deleted here, but their issuer did not confirm that it revoked them.");
      await queryClient.invalidateQueries({ queryKey: ["toolAuthorizations"] });
    },
  });
}
