import { useMutation } from "@tanstack/react-query";
import { LogIn } from "lucide-react";
import { type FormEvent, useEffect, useState } from "react";
import { apiUrl } from "../../api";
import { Button, Failure, Field, Input, Notice } from "../../ui";
import { signIn, useSignInOptions } from "./account";
import styles from "./SignIn.module.css";

export default function SignIn() {
  const options = useSignInOptions();
  useEffect(() => {
    document.title = "Sign in · Greenroom";
  }, []);
  if (!options.data) {
    return (
      <main className={styles.page}>
        {options.isError && <Failure error={options.error} onRetry={options.refetch} />}
      </main>
    );
  }
  const { team_server, oidc, problem } = options.data;
  return (
    <main className={styles.page}>
      <div className={styles.column}>
        <h1>{team_server ? "Sign in to Greenroom" : "Open the printed address"}</h1>
        {!team_server && (
          <p>
            Greenroom printed an address with a token in the terminal where it runs. Open that address, or paste the
            token here.
          </p>
        )}
        {problem && <Notice tone="red">{problem}</Notice>}
        {oidc && (
          <>
            <Button variant="primary" icon={<LogIn />} onClick={() => singleSignOn(false)}>
              Continue with single sign-on
            </Button>
            <Button variant="ghost" onClick={() => singleSignOn(true)}>
              Use another account
            </Button>
            <p className={styles.or}>or</p>
          </>
        )}
        <TokenForm teamServer={team_server} primary={!oidc} />
      </div>
    </main>
  );
}

function singleSignOn(anotherAccount: boolean) {
  const next = `${location.pathname.split("/").at(-1)}${location.search}`;
  location.assign(apiUrl("/sign-in/oidc", { next, another_account: anotherAccount }));
}

function TokenForm({ teamServer, primary }: { teamServer: boolean; primary: boolean }) {
  const [token, setToken] = useState("");
  const attempt = useMutation({ mutationFn: signIn });
  function submit(event: FormEvent) {
    event.preventDefault();
    attempt.mutate(token);
  }
  return (
    <form onSubmit={submit}>
      <Field
        label={teamServer ? "API token" : "Launch token"}
        hint={
          teamServer &&
          "If you are new or have lost yours, ask an admin of your team for an invitation, and enter that."
        }
        error={attempt.error?.message}
      >
        <Input
          mono
          required
          type="password"
          autoFocus={primary}
          value={token}
          onChange={(event) => setToken(event.target.value)}
        />
      </Field>
      <Button type="submit" variant={primary ? "primary" : "secondary"} busy={attempt.isPending}>
        Sign in
      </Button>
    </form>
  );
}
