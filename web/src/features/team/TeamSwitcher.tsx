import { useMutation } from "@tanstack/react-query";
import { ChevronsUpDown, KeyRound, LogOut, Users } from "lucide-react";
import { useState } from "react";
import { type Me, type Team, useCommands, useMe, useSession, useTeam } from "../../session";
import { Button, ConfirmDialog, Field, FormDialog, Input, Menu, MenuItem, MenuSeparator, toastFailure } from "../../ui";
import styles from "./Account.module.css";
import { chooseTeam, signIn, signOut } from "./account";

export function TeamSwitcher() {
  const me = useMe().data;
  const team = useTeam();
  return me && team ? <Switcher me={me} current={team} /> : null;
}

function Switcher({ me, current }: { me: Me; current: Team }) {
  const [adding, setAdding] = useState(false);
  const [leaving, setLeaving] = useState(false);
  const leave = () => signOut().catch(toastFailure);
  const switchTo = (team: Team) => team.id !== current.id && chooseTeam(team.id).catch(toastFailure);
  const openTeamPage = () => useSession.getState().navigate("team");
  useCommands([
    { label: "Team settings", group: "Team", run: openTeamPage },
    ...me.teams.slice(1).map((team) => ({ label: `Switch to ${team.name}`, group: "Team", run: () => switchTo(team) })),
  ]);
  return (
    <>
      <Menu
        align="start"
        trigger={
          <Button variant="ghost" icon={<Users />} className={styles.switcher} aria-label={`Team: ${current.name}`}>
            <span>{current.name}</span>
            <ChevronsUpDown />
          </Button>
        }
      >
        {me.teams
          .toSorted((a, b) => a.name.localeCompare(b.name))
          .map((team) => (
            <MenuItem key={team.id} checked={team.id === current.id} hint={team.role} onSelect={() => switchTo(team)}>
              {team.name}
            </MenuItem>
          ))}
        <MenuSeparator />
        <MenuItem icon={<Users />} onSelect={openTeamPage}>
          Team settings
        </MenuItem>
        <MenuItem icon={<KeyRound />} onSelect={() => setAdding(true)}>
          Sign in to another team
        </MenuItem>
        <MenuItem icon={<LogOut />} hint={me.name} onSelect={() => (me.needs_token ? setLeaving(true) : leave())}>
          Sign out
        </MenuItem>
      </Menu>
      {adding && <AnotherTeam enter={signIn} onClose={() => setAdding(false)} />}
      {leaving && (
        <ConfirmDialog
          title="Sign out without a token?"
          description="Your invitation is used up. Make your token first, or you will need a new invitation from an admin."
          confirmLabel="Sign out"
          onConfirm={leave}
          onCancel={() => setLeaving(false)}
        />
      )}
    </>
  );
}

export function AnotherTeam({ enter, onClose }: { enter: typeof signIn; onClose: () => void }) {
  const [token, setToken] = useState("");
  const attempt = useMutation({ mutationFn: enter, onSuccess: onClose });
  return (
    <FormDialog
      title="Sign in to another team"
      description="A token opens one team. Enter yours for another, and switch between them from this menu."
      onClose={onClose}
      onSubmit={() => attempt.mutate(token)}
      submitLabel="Sign in"
      change={{ isPending: attempt.isPending }}
    >
      <Field label="API token" error={attempt.error?.message}>
        <Input mono required type="password" value={token} onChange={(event) => setToken(event.target.value)} />
      </Field>
    </FormDialog>
  );
}
