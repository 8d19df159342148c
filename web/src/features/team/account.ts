import { useQuery } from "@tanstack/react-query";
import { api, queryClient, type Schemas } from "../../api";
import { forgetThisPerson } from "../../ui";

// One cookie serves all of a browser's tabs, so a change of team in one must reach the others.
const otherTabs = typeof window === "undefined" ? null : new BroadcastChannel("greenroom.session");
otherTabs?.addEventListener("message", ({ data }) => (data === "signed out" ? leave() : refetchMe()));

export function refreshMe(): Promise<void> {
  return queryClient.invalidateQueries({ queryKey: ["me"] }, { cancelRefetch: false });
}

export function useSignInOptions() {
  return useQuery({ queryKey: ["sign-in"], queryFn: () => api.get<Schemas["SignInOptions"]>("/sign-in") });
}

export async function signIn(token: string): Promise<void> {
  await api.post("/sign-in", { token });
  await sessionChanged();
}

export async function chooseTeam(teamId: string): Promise<void> {
  await api.put("/me/team", { team_id: teamId });
  await sessionChanged();
}

/** The page is loaded again for the other team. Its address is kept only for this, since it names that team's things. */
export let keepsAddress = false;

export async function followLinkInto(enter: () => Promise<void>): Promise<void> {
  keepsAddress = true;
  await enter().catch((error) => {
    keepsAddress = false;
    throw error;
  });
}

export async function signOut(): Promise<void> {
  await api.post("/sign-out");
  otherTabs?.postMessage("signed out");
  leave();
}

function leave(): void {
  forgetThisPerson();
  location.assign("./");
}

function sessionChanged(): Promise<void> {
  otherTabs?.postMessage(null);
  return refetchMe();
}

/** A request that is under way went out with the old cookie, so its answer must not count. */
async function refetchMe(): Promise<void> {
  await queryClient.cancelQueries({ queryKey: ["me"] });
  await queryClient.invalidateQueries({ queryKey: ["me"] });
}
