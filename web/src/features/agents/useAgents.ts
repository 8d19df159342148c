import { useMutation, useQuery } from "@tanstack/react-query";
import { ApiError, agentPath, api, type Page, queryClient, type Schemas } from "../../api";
import { useSession } from "../../session";
import { closeAgentDialog } from "./dialogs";

export type Agent = Schemas["AgentRecord"];
export type AgentStatus = Schemas["AgentStatus"];
export type AgentChanges = { [Field in keyof Schemas["NewAgent"]]?: Schemas["NewAgent"][Field] | null };

// Agents are polled, because the config file can be edited and the agent restarted at any time.
const POLL_MS = 4000;
const POLL_WHILE_DOWN_MS = 2000;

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
    // A missing agent is a result and no error, so that it replaces the old record and outlasts the next poll.
    queryFn: () =>
      api.get<Agent>(agentPath(id ?? "")).catch((error) => {
        if (error instanceof ApiError && error.status === 404) return null;
        throw error;
      }),
    select: (agent) => agent ?? undefined,
    enabled: !!id,
    refetchInterval: POLL_MS,
  });
}

export function useIsAgentGone(id: string | null | undefined): boolean {
  const { data, isSuccess } = useAgent(id);
  return isSuccess && !data;
}

export function useAgentStatus(id: string | null | undefined) {
  return useQuery({
    queryKey: ["agents", "status", id],
    queryFn: ({ signal }) => api.get<AgentStatus>(`${agentPath(id ?? "")}/status`, { signal }),
    enabled: !!id,
    refetchInterval: ({ state }) => (state.data?.state === "connected" ? POLL_MS : POLL_WHILE_DOWN_MS),
  });
}

function changed(agent: Agent) {
  queryClient.setQueryData(["agents", "one", agent.id], agent);
  void queryClient.invalidateQueries({ queryKey: ["agents"] });
  // The list is also refetched while hidden, so that it does not open with the old agents and then jump.
  void queryClient.refetchQueries({ queryKey: ["agents", "list"], type: "inactive" });
}

type Change = { id: string; changes: AgentChanges; eraseSecrets?: boolean };

/** Each field given replaces the old one, and null resets it. No secret is erased unless `eraseSecrets` allows it. */
export function useChangeAgent() {
  return useMutation({
    mutationFn: ({ id, changes, eraseSecrets }: Change) =>
      api.patch<Agent>(agentPath(id), changes, { query: { keep_secrets: !eraseSecrets } }),
    onSuccess: changed,
  });
}

export function wouldEraseSecrets(error: unknown): error is ApiError {
  return error instanceof ApiError && error.status === 428;
}

export function useCreateAgent() {
  return useMutation({ mutationFn: (agent: AgentChanges) => api.post<Agent>("/agents", agent), onSuccess: changed });
}

export function useDeleteAgent() {
  return useMutation({
    mutationFn: (id: string) => api.delete(agentPath(id)),
    onSuccess: (_, id) => {
      closeAgentDialog();
      if (useSession.getState().agentId === id) useSession.getState().newChat({ agentId: null });
      void queryClient.invalidateQueries({ queryKey: ["agents"] });
    },
  });
}

/** Starts a new chat with the agent at an address. It changes no named agent and uses none of their credentials. */
export function useConnect() {
  return useMutation({
    mutationFn: (url: string) => api.post<Agent>("/addresses", { url }),
    onSuccess: (agent) => {
      changed(agent);
      useSession.getState().newChat({ agentId: agent.id, mode: "agent" });
    },
  });
}

export function useDetectAgain(id: string) {
  return useMutation({
    mutationFn: () => api.get<AgentStatus>(`${agentPath(id)}/status`, { query: { fresh: true } }),
    onSuccess: (status) => queryClient.setQueryData(["agents", "status", id], status),
  });
}

export function useProtocols() {
  return useQuery({
    queryKey: ["protocols"],
    queryFn: async () => (await api.get<Page<Schemas["Protocol"]>>("/protocols")).items,
    staleTime: Number.POSITIVE_INFINITY,
  });
}

export function useToolList(agent: Agent, server: string) {
  const tools = `${agentPath(agent.id)}/mcp-servers/${encodeURIComponent(server)}/tools`;
  return useMutation({ mutationFn: async () => (await api.post<Page<Schemas["ToolDefinition"]>>(tools)).items });
}

/** Whether Agent mode has anything to talk to. */
export function hasRuntime(agent: Agent): boolean {
  return !!(agent.url || agent.python || agent.source === "demo");
}

export function isGuess(agent: Agent, status: AgentStatus | undefined): boolean {
  return !agent.protocol && !agent.preset && status?.detection?.match?.certain === false;
}

export function protocolLabel(agent: Agent, status: AgentStatus | undefined): string | undefined {
  return status?.protocol ? `${status.protocol.label}${isGuess(agent, status) ? " (guess)" : ""}` : undefined;
}

/** Says in a few characters where the agent runs. */
export function describeAgent(agent: Agent): string {
  if (agent.source === "demo") return "scripted";
  if (agent.python === agent.name) return "Python";
  return agent.url?.replace(/^https?:\/\//, "") ?? agent.python ?? agent.model ?? "prompt only";
}
