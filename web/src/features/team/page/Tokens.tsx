import { useMutation } from "@tanstack/react-query";
import { Plus } from "lucide-react";
import { useState } from "react";
import { api, type Schemas } from "../../../api";
import type { Team } from "../../../session";
import { Badge, Button, CopyLine, Field, FormDialog, Input, Notice, toastFailure } from "../../../ui";
import { useSignInOptions } from "../account";
import { Intro, List, RemovalButton, ResultDialog, Row, When } from "./components";
import styles from "./TeamPage.module.css";
import { useCreateToken, useRevokeToken, useTeamList } from "./useTeamData";
import { lockedOut } from "./warnings";

export function Tokens({ team }: { team: Team }) {
  const tokens = useTeamList("tokens");
  const members = useTeamList("members").data ?? [];
  const options = useSignInOptions().data;
  const [adding, setAdding] = useState(false);
  const add = (
    <>
      <LinkSingleSignOn />
      <Button variant="primary" icon={<Plus />} onClick={() => setAdding(true)}>
        New token
      </Button>
    </>
  );
  return (
    <>
      <Intro action={add}>
        A token acts as its owner, in {team.name} only. Send it as <code>Authorization: Bearer</code>.
      </Intro>
      {options?.problem && (
        <Notice tone="red" className={styles.problem}>
          {options.problem}
        </Notice>
      )}
      <List label="Tokens" query={tokens} items={tokens.data} empty="No tokens yet. Make one for a script or for CI.">
        {(token) => {
          const { id, name, kind, user, used, created_at } = token;
          return (
            <Row
              key={id}
              name={name}
              detail={
                <>
                  {user}, <When moment={created_at} />
                </>
              }
            >
              {kind === "runner" && <Badge>Runner</Badge>}
              {kind === "identity" && <Badge>Single sign-on</Badge>}
              {kind === "invitation" && <Badge>{used ? "Used" : "Not used yet"}</Badge>}
              <RemovalButton
                verb="Revoke"
                name={name}
                consequence={`It belongs to ${user}. Whatever uses it loses access at once, browsers that signed in with it included.`}
                warning={lockedOut(token, tokens.data ?? [], members, !!options?.oidc)}
                id={id}
                useRemoval={useRevokeToken}
              />
            </Row>
          );
        }}
      </List>
      {adding && <NewToken onClose={() => setAdding(false)} />}
    </>
  );
}

/** For an account that single sign-on does not know by its address. */
export function LinkSingleSignOn({ size }: { size?: "sm" }) {
  const link = useMutation({
    mutationFn: () => api.post<Schemas["ProviderVisit"]>("/me/single-sign-on"),
    onSuccess: ({ url }) => location.assign(url),
    onError: toastFailure,
  });
  if (!useSignInOptions().data?.oidc) return null;
  return (
    <Button size={size} busy={link.isPending} onClick={() => link.mutate()}>
      Link single sign-on
    </Button>
  );
}

export function NewToken({ initialName = "", onClose }: { initialName?: string; onClose: () => void }) {
  const [name, setName] = useState(initialName);
  const create = useCreateToken();
  if (create.data) {
    return (
      <ResultDialog title="Copy the token" description="It is shown only this once." onClose={onClose}>
        <CopyLine text={create.data.token} label="Copy token" />
      </ResultDialog>
    );
  }
  return (
    <FormDialog
      title="New token"
      submitLabel="Create"
      change={create}
      onSubmit={() => create.mutate({ name, kind: "api" })}
      onClose={onClose}
    >
      <Field label="Name" hint="What will use it, such as CI.">
        <Input required maxLength={200} value={name} onChange={(event) => setName(event.target.value)} />
      </Field>
    </FormDialog>
  );
}
