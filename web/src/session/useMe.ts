import { useQuery } from "@tanstack/react-query";
import { ApiError, api, type Schemas } from "../api";

export type Me = Schemas["Me"];
export type Team = Schemas["Membership"];
export type Role = Team["role"];

/** How soon the page shows what teammates and the operator change. */
export const TEAM_POLL_MS = 3000;

/** One caller `follows` for the whole page, since others can change the role and the credits at any time. */
export function useMe({ follows = false } = {}) {
  return useQuery({
    queryKey: ["me"],
    queryFn: () => api.get<Me>("/me"),
    refetchInterval: ({ state: { data, error } }) => {
      const isSignedOut = error instanceof ApiError && error.status === 401;
      return follows && !!data?.team_server && !isSignedOut && TEAM_POLL_MS;
    },
  });
}

/** Returns undefined on a laptop, which has no teams. */
export function useTeam(): Team | undefined {
  const me = useMe().data;
  return me?.team_server ? me.teams[0] : undefined;
}

export function useRole(): Role {
  return useTeam()?.role ?? "admin";
}
