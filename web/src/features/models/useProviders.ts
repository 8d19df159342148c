import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { agentPath, api, type Page, queryClient, type Schemas } from "../../api";
import type { Overrides } from "../../session";
import { type Agent, hasRuntime, useAgentStatus } from "../agents";

export type Provider = Schemas["ProviderRecord"];
export const OWN_ADDRESS = "agent";
const GATEWAY = "gateway";

/** Chooses the provider for this agent's prompt by the same rule as the server. `id` is null if there is none. */
export function useDestination(agent: Agent, overrides: Overrides) {
  // A provider that has no name goes by its address. It stays on offer while the agent itself names it.
  const address = [overrides.provider, agent.provider].find((name) => name?.includes("://"));
  const listing = useQuery({
    queryKey: ["providers", "list", address],
    queryFn: async () => (await api.get<Page<Provider>>("/providers", { query: { address } })).items,
    placeholderData: keepPreviousData,
  });
  const status = useAgentStatus(hasRuntime(agent) ? agent.id : null);
  const providers = listing.data ?? [];
  // An agent that is down has no detected protocol yet, so it may still be a model.
  const mayBeModel = !!agent.url && (status.data?.protocol?.abilities.is_model ?? true);
  const gateway = providers.find((each) => each.id === GATEWAY);
  const usual = agent.provider ?? (gateway?.url || gateway?.in_config ? GATEWAY : mayBeModel ? OWN_ADDRESS : null);
  const id = overrides.provider ?? usual;
  return {
    id,
    providers,
    provider: providers.find((each) => each.id === id),
    mayBeModel,
    settled: listing.isSuccess && !status.isLoading,
    error: listing.error,
  };
}

export type Destination = ReturnType<typeof useDestination>;

export function useModels(agent: Agent, { id, provider, settled }: Destination) {
  return useQuery({
    queryKey: ["providers", "models", id, id === OWN_ADDRESS ? [agent.id, agent.url] : provider?.url],
    queryFn: async ({ signal }) => {
      const path = `${agentPath(agent.id)}/models`;
      return (await api.get<Page<string>>(path, { query: { provider: id }, signal })).items;
    },
    enabled: settled && !!id && !provider?.problem,
    staleTime: 60_000,
    retry: false,
  });
}

/** Null forgets what was entered. */
export function useChangeProvider(id: string) {
  const path = `/providers/${encodeURIComponent(id)}`;
  return useMutation({
    mutationFn: (settings: Schemas["ProviderSettings"] | null) =>
      settings ? api.put(path, settings) : api.delete(path),
    onSuccess: () => queryClient.invalidateQueries({ queryKey: ["providers"] }),
  });
}
