import { keepPreviousData, useInfiniteQuery, useMutation, useQuery } from "@tanstack/react-query";
import { api, type Page, queryClient, type Schemas } from "../../../api";
import { type Role, TEAM_POLL_MS, type Team } from "../../../session";

type Lists = {
  members: Schemas["TeamMember"];
  tokens: Schemas["TokenRecord"];
  secrets: Schemas["SecretRecord"];
  recoveries: Schemas["Recovery"];
  runners: Schemas["ConnectedRunner"];
};

type TokenKind = Schemas["NewToken"]["kind"];

export function useTeamList<Name extends keyof Lists>(name: Name) {
  return useQuery({
    queryKey: ["team", name],
    queryFn: async () => (await api.get<Page<Lists[Name]>>(`/team/${name}`)).items,
    staleTime: 0,
    refetchInterval: name === "recoveries" ? 10 * TEAM_POLL_MS : TEAM_POLL_MS,
  });
}

/** It is read again whenever the balance has changed. */
export function useLedger(balance: Team["credits"]) {
  return useInfiniteQuery({
    queryKey: ["team", "credits", balance],
    placeholderData: keepPreviousData,
    queryFn: ({ pageParam }) =>
      api.get<Page<Schemas["LedgerEntry"]>>("/team/credits", { query: { cursor: pageParam } }),
    initialPageParam: "",
    getNextPageParam: (page) => page.next_cursor,
    staleTime: 0,
  });
}

/** A change may affect the caller's own role or token, so `/me` is fetched again too. */
function useChange<Input, Output>(mutationFn: (input: Input) => Promise<Output>) {
  return useMutation({
    mutationFn,
    // A new token must not linger in the cache.
    gcTime: 0,
    onSuccess: () => Promise.all(["team", "me"].map((key) => queryClient.invalidateQueries({ queryKey: [key] }))),
  });
}

export const useAddMember = () =>
  useChange((member: { name: string; role: Role }) => api.post<Schemas["AddedMember"]>("/team/members", member));
export const useSetRole = () =>
  useChange(({ id, role }: { id: string; role: Role }) => api.patch(`/team/members/${id}`, { role }));
export const useRemoveMember = () => useChange((id: string) => api.delete(`/team/members/${id}`));
export const useRestoreAccess = () =>
  useChange((id: string) => api.post<Schemas["Invitation"]>(`/team/members/${id}/recovery`));
export const useCreateToken = () =>
  useChange((token: { name: string; kind: TokenKind }) => api.post<Schemas["IssuedToken"]>("/team/tokens", token));
export const useRevokeToken = () => useChange((id: string) => api.delete(`/team/tokens/${id}`));
export const useSetSecret = () =>
  useChange((secret: { agent_id: string; value: string }) => api.put("/team/secrets", secret));
export const useDeleteSecret = () => useChange((name: string) => api.delete("/team/secrets", { query: { name } }));
