import { Plus } from "lucide-react";
import { type ComponentProps, useState } from "react";
import type { Schemas } from "../../../api";
import { type Role, type Team, useMe } from "../../../session";
import { Button, ConfirmDialog, CopyLine, Failure, Field, FormDialog, Input, Select } from "../../../ui";
import { useSignInOptions } from "../account";
import { Intro, List, RemovalButton, ResultDialog, Row } from "./components";
import { RestoreAccess, RestoredAccess } from "./Recovery";
import styles from "./TeamPage.module.css";
import { useAddMember, useRemoveMember, useSetRole, useTeamList } from "./useTeamData";
import { runnersLost } from "./warnings";

const ROLES: Record<Role, string> = { viewer: "Viewer", member: "Member", admin: "Admin" };

type Member = Schemas["TeamMember"];

export function Members({ team }: { team: Team }) {
  const members = useTeamList("members");
  const tokens = useTeamList("tokens").data ?? [];
  const anyRunner = !!useTeamList("runners").data?.length;
  const myId = useMe().data?.id;
  const setRole = useSetRole();
  const [adding, setAdding] = useState(false);
  const [demoting, setDemoting] = useState<{ member: Member; role: Role; warning: string }>();
  const isAdmin = team.role === "admin";

  function changeRole(member: Member, role: Role) {
    const ownLoss = member.id === myId ? "Only another admin can make you an admin again." : "";
    const warning = `${runnersLost(member, tokens, anyRunner)} ${ownLoss}`.trim();
    // The server refuses to demote the last admin, so there is nothing to confirm.
    const hasOtherAdmin = members.data?.some((each) => each.role === "admin" && each.id !== member.id);
    if (warning && hasOtherAdmin) setDemoting({ member, role, warning });
    else setRole.mutate({ id: member.id, role });
  }

  const add = (
    <Button variant="primary" icon={<Plus />} onClick={() => setAdding(true)}>
      Add member
    </Button>
  );
  return (
    <>
      <Intro action={isAdmin && add}>
        A viewer reads. A member also chats and edits agents and tests. An admin also manages the team.
      </Intro>
      {setRole.isError && <Failure error={setRole.error} className={styles.problem} />}
      <List label="Members" query={members} items={members.data}>
        {(member) => {
          const { id, name, role } = member;
          return (
            <Row key={id} name={name} detail={id === myId && "you"}>
              {isAdmin ? (
                <>
                  {id !== myId && <RestoreAccess id={id} name={name} />}
                  <RoleSelect
                    aria-label={`Role of ${name}`}
                    className={styles.role}
                    value={setRole.isPending && setRole.variables.id === id ? setRole.variables.role : role}
                    onChange={(next) => changeRole(member, next)}
                  />
                  <RemovalButton
                    verb="Remove"
                    name={name}
                    consequence="They lose access at once, and their tokens are revoked. Their conversations are kept."
                    warning={runnersLost(member, tokens, anyRunner)}
                    id={id}
                    useRemoval={useRemoveMember}
                  />
                </>
              ) : (
                <span className="muted">{ROLES[role]}</span>
              )}
            </Row>
          );
        }}
      </List>
      <RestoredAccess />
      {adding && <AddMember onClose={() => setAdding(false)} />}
      {demoting && (
        <ConfirmDialog
          title={`Make ${demoting.member.name} a ${demoting.role}?`}
          description={demoting.warning}
          confirmLabel="Change the role"
          onConfirm={() => {
            setRole.mutate({ id: demoting.member.id, role: demoting.role });
            setDemoting(undefined);
          }}
          onCancel={() => setDemoting(undefined)}
        />
      )}
    </>
  );
}

type RoleSelectProps = Omit<ComponentProps<"select">, "onChange"> & { onChange: (role: Role) => void };

function RoleSelect({ onChange, ...rest }: RoleSelectProps) {
  return (
    <Select {...rest} onChange={(event) => onChange(event.target.value as Role)}>
      {Object.entries(ROLES).map(([role, label]) => (
        <option key={role} value={role}>
          {label}
        </option>
      ))}
    </Select>
  );
}

function AddMember({ onClose }: { onClose: () => void }) {
  const [name, setName] = useState("");
  const [role, setRole] = useState<Role>("member");
  const oidc = useSignInOptions().data?.oidc;
  const add = useAddMember();
  if (add.data) {
    const { token } = add.data;
    const withoutToken = oidc
      ? "They can now sign in with single sign-on. If it does not know them by their address, choose Restore access for an invitation."
      : "They have private conversations here, so their invitation is recorded. Choose Restore access to make it.";
    return (
      <ResultDialog
        title={`${add.data.name} is in the team`}
        description={
          token
            ? "Send them this invitation to sign in with. It works once, so do not try it yourself. It is not shown again."
            : withoutToken
        }
        onClose={onClose}
      >
        {token && <CopyLine text={token} label="Copy invitation" />}
      </ResultDialog>
    );
  }
  return (
    <FormDialog
      title="Add member"
      submitLabel="Add"
      change={add}
      onSubmit={() => add.mutate({ name, role })}
      onClose={onClose}
    >
      <Field label="Name" hint={oidc && "As the identity provider has it, usually their email address."}>
        <Input required maxLength={200} value={name} onChange={(event) => setName(event.target.value)} />
      </Field>
      <Field label="Role">
        <RoleSelect value={role} onChange={setRole} />
      </Field>
    </FormDialog>
  );
}
