import { useMutation, useQuery } from "@tanstack/react-query";
import { api, type Page, queryClient, type Schemas } from "../../api";

export type Agent = Schemas["AgentRecord"];
export type AgentStatus = Schemas["AgentStatus"];
export type AgentChanges = { [Field in keyof Schemas["NewAgent"]]?: Schemas["NewAgent"][Field] | null };

// The config file can be edited, and the agent restarted, at any time.
const POLL_MS = 4000;
const POLL_WHILE_DOWN_MS = 2000;

const path = (id: string) => `/agents/${encodeURIComponent(id)}`;

export function useAgents() {
  return useQuery({
    queryKey: ["agents", "list"],
    queryFn: async () => (await api.get<Page<Agent>>("/agents")).items,
    refetchInterval: POLL_MS,
  });
}

export function useAgent(id: string | null | undefined) {
  return useQuery({
    queryKey: ["agents", "one", id],
    queryFn: () => api.get<Agent>(path(id ?? "")),
    enabled: !!id,
    refetchInterval: POLL_MS,
  });
}

export function useAgentStatus(id: string | null | undefined) {
  return useQuery({
    queryKey: ["agents", "status", id],
    queryFn: ({ signal }) => api.get<AgentStatus>(`${path(id ?? "")}/status`, { signal }),
    enabled: !!id,
    refetchInterval: ({ state }) => (state.data?.state === "connected" ? POLL_MS : POLL_WHILE_DOWN_MS),
  });
}

function changed(agent: Agent) {
  queryClient.setQueryData(["agents", "one", agent.id], agent);
  void queryClient.invalidateQueries({ queryKey: ["agents"] });
}

/** Each field given replaces the old one, and null resets it. */
export function useChangeAgent() {
  return useMutation({
    mutationFn: ({ id, changes }: { id: string; changes: AgentChanges }) => api.patch<Agent>(path(id), changes),
    onSuccess: changed,
  });
}
