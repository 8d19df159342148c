import { ExternalLink, KeyRound } from "lucide-react";
import { Suspense, useState } from "react";
import { Button, IconButton } from "../../ui";
import { type Agent, CredentialsDialog, useIssuer } from "../agents";
import styles from "./AuthorizationTable.module.css";
import { authorizeUrl } from "./useAuthorizations";

export function AuthorizeLink({ name, href, onFollow }: { name: string; href: string; onFollow?: () => void }) {
  return (
    <a
      href={href}
      target="_blank"
      rel="noreferrer"
      aria-label={`Authorize ${name}`}
      onClick={onFollow}
      onAuxClick={onFollow}
    >
      Authorize <ExternalLink />
    </a>
  );
}

/** The ways on from an MCP server that is not authorized. */
export function Authorize({ agent, server, onFollow }: { agent: Agent; server: string; onFollow: () => void }) {
  const [editing, setEditing] = useState(false);
  const hasClient = !!agent.mcp[server]?.oauth;
  const needsClient = useIssuer(agent, server, !hasClient).data?.registers_clients === false && !hasClient;
  const edit = () => setEditing(true);
  return (
    <div className={styles.ways}>
      {needsClient ? (
        <Button size="sm" aria-label={`Enter client ID of ${server}`} onClick={edit}>
          Enter client ID
        </Button>
      ) : (
        <>
          <AuthorizeLink name={server} href={authorizeUrl(agent, server)} onFollow={onFollow} />
          <IconButton label={`Credentials of ${server}`} size="sm" icon={<KeyRound />} onClick={edit} />
        </>
      )}
      <Suspense>
        {editing && (
          <CredentialsDialog
            agent={agent}
            name={server}
            start={needsClient ? "client" : undefined}
            onClose={() => setEditing(false)}
          />
        )}
      </Suspense>
    </div>
  );
}
