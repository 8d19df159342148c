import { useState } from "react";
import { CopyLine, Failure, Field, FormDialog, Input, Segmented, Skeleton } from "../../../ui";
import { type Agent, useChangeAgent } from "../useAgents";
import { useIssuer } from "./useIssuer";

type Way = "automatic" | "client" | "token";

const WAYS: { value: Way; label: string }[] = [
  { value: "automatic", label: "Automatic" },
  { value: "client", label: "Client ID" },
  { value: "token", label: "Token" },
];

type Props = { agent: Agent; name: string; start?: Way; onClose: () => void };

/** How Greenroom gets into an MCP server. The ways exclude one another, so saving one removes the others. */
export function CredentialsDialog({ agent, name, start, onClose }: Props) {
  const { oauth, headers = {}, ...server } = agent.mcp[name] ?? {};
  const header = Object.keys(headers).find((each) => each.toLowerCase() === "authorization");
  const [way, setWay] = useState<Way>(start ?? (oauth ? "client" : header ? "token" : "automatic"));
  const [token, setToken] = useState("");
  const [clientId, setClientId] = useState(oauth?.client_id ?? "");
  const [typedSecret, setSecret] = useState<string>();
  const found = useIssuer(agent, name, way === "client");
  const change = useChangeAgent();
  const issuer = found.data?.issuer;
  const secret = typedSecret ?? ((issuer === oauth?.issuer && oauth?.client_secret) || "");

  function save() {
    const { [header ?? ""]: _, ...others } = headers;
    const client = { issuer: issuer ?? "", client_id: clientId.trim(), client_secret: secret.trim() || null };
    const saved = {
      ...server,
      headers: way === "token" ? { ...headers, [header ?? "Authorization"]: `Bearer ${token.trim()}` } : others,
      oauth: way === "client" ? client : null,
    };
    change.mutate({ id: agent.id, changes: { mcp: { ...agent.mcp, [name]: saved } } }, { onSuccess: onClose });
  }

  return (
    <FormDialog
      title={`Credentials of ${name}`}
      submitLabel="Save"
      disabled={way === "token" ? !token.trim() : way === "client" && !(issuer && clientId.trim())}
      change={change}
      onSubmit={save}
      onClose={onClose}
    >
      <Segmented label="Kind of credentials" options={WAYS} value={way} onChange={setWay} />
      {way === "automatic" && (
        <p className="muted">
          If the server asks for OAuth, Greenroom registers itself and you sign in there.
          {(header || oauth) && ` Saving removes its ${header ? "token" : "client ID"}.`}
        </p>
      )}
      {way === "token" && (
        <TokenField hint="It is stored encrypted, and replaces the one before." value={token} onChange={setToken} />
      )}
      {way === "client" && found.isPending && <Skeleton label="Asking the server for its issuer" />}
      {way === "client" && found.error && <Failure error={found.error} onRetry={found.refetch} />}
      {way === "client" && found.data && (
        <>
          <p className="muted">
            Register an OAuth client at <code>{issuer}</code> with this redirect address. Its secret is sent only there.
          </p>
          <CopyLine text={found.data.redirect_uri} label="Copy redirect address" />
          <Field label="Client ID">
            <Input mono required value={clientId} onChange={(event) => setClientId(event.target.value)} />
          </Field>
          <TokenField
            label="Client secret"
            hint="Leave it empty if there is none."
            value={secret}
            onChange={setSecret}
          />
        </>
      )}
    </FormDialog>
  );
}

type TokenProps = { label?: string; hint: string; value: string; onChange: (token: string) => void };

export function TokenField({ label = "Bearer token", hint, value, onChange }: TokenProps) {
  return (
    <Field label={label} hint={hint}>
      <Input
        mono
        type="password"
        autoComplete="new-password"
        value={value}
        onChange={(event) => onChange(event.target.value)}
      />
    </Field>
  );
}
