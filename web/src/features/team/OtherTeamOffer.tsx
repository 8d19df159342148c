import { useMutation, useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { api, type Page } from "../../api";
import { type Team, useTeam } from "../../session";
import { Button, Empty, Notice, Skeleton, toastFailure } from "../../ui";
import styles from "./Account.module.css";
import { chooseTeam, followLinkInto, signIn } from "./account";
import { AnotherTeam } from "./TeamSwitcher";

type Props = {
  what: "conversation" | "run";
  id: string;
  /** Says that it was not found. */
  children: ReactNode;
};

/** For a link that opens nothing in the current team. */
export default function OtherTeamOffer({ what, id, children }: Props) {
  const current = useTeam();
  const [signingIn, setSigningIn] = useState(false);
  const teams = useQuery({
    queryKey: ["teams", what, id],
    queryFn: async () => (await api.get<Page<Team>>("/me/teams", { query: { [`${what}_id`]: id } })).items,
  });
  const enter = useMutation({
    mutationFn: (team: Team) => followLinkInto(() => chooseTeam(team.id)),
    onError: toastFailure,
  });
  if (teams.isPending) return <Skeleton label="Looking in your other teams" />;
  const team = teams.data?.find((each) => each.id !== current?.id);
  if (team) {
    const action = (
      <Button variant="primary" busy={enter.isPending} onClick={() => enter.mutate(team)}>
        Switch to {team.name}
      </Button>
    );
    return (
      <Empty title={`This ${what} is in ${team.name}`} action={action}>
        You are in {current?.name} now.
      </Empty>
    );
  }
  return (
    <>
      <Notice className={styles.otherTeam}>
        A link opens only in its own team, and you are in {current?.name}.{" "}
        <Button size="sm" onClick={() => setSigningIn(true)}>
          Sign in to another team
        </Button>
      </Notice>
      {children}
      {signingIn && (
        <AnotherTeam enter={(token) => followLinkInto(() => signIn(token))} onClose={() => setSigningIn(false)} />
      )}
    </>
  );
}
