import { useMutation } from "@tanstack/react-query";
import { Check, Lock } from "lucide-react";
import { useEffect, useEffectEvent, useState } from "react";
import { sendTurn, useBranch, useConversationValue } from "../../live";
import { useRole, useSession } from "../../session";
import { Badge, Button, cx, Failure } from "../../ui";
import { type Agent, useAgentStatus } from "../agents";
import { useMocks } from "../mocks";
import styles from "./AuthorizationTable.module.css";
import { Authorize, AuthorizeLink } from "./Authorize";
import { asked, type Row, serverOf, tableRows } from "./rows";
import { useAuthorizations, useRevoke } from "./useAuthorizations";

export function AuthorizationTable({ agent, conversationId }: { agent: Agent; conversationId: string | null }) {
  const branch = useBranch(conversationId);
  const record = useConversationValue(conversationId, (conversation) => conversation.record);
  const sessionMode = useSession((session) => session.mode);
  const takesTools = useAgentStatus(agent.id).data?.protocol?.abilities.declares_tools;
  const canAct = useRole() !== "viewer" && record?.mine !== false;
  const mocks = useMocks(agent.id);
  const [followed, setFollowed] = useState<string[]>([]);

  const last = branch.at(-1);
  const waiting = asked(last);
  const servers = useAuthorizations(agent, {
    enabled: canAct && ((record?.mode ?? sessionMode) === "model" || !!takesTools || waiting.length > 0),
    pausedTurnId: branch.findLast((turn) => asked(turn).length)?.id,
    followed,
  });
  const revoke = useRevoke(agent);
  const rows = tableRows(servers.data ?? [], branch, !!servers.data && !servers.isPlaceholderData);
  // A server that has been given a token, or been removed, has no row and no longer holds the message up.
  const isAuthorized = (server: string | undefined) => !rows.some((row) => row.server === server && !row.authorized);

  const answer = useMutation({
    mutationFn({ skip }: { skip: boolean }) {
      setFollowed([]);
      const answers = waiting.map((item) => ({
        call_id: item.call_id,
        approved: !skip || (!!serverOf(item) && isAuthorized(serverOf(item))),
      }));
      return sendTurn(conversationId ?? "", { answers, mocks, parent_id: last?.id });
    },
  });

  const isReady =
    waiting.length > 0 &&
    !servers.isPlaceholderData &&
    waiting.every((item) => serverOf(item) && isAuthorized(serverOf(item)));
  // Only the tab where the link was followed continues by itself, because two tabs would run the tool twice.
  const continuesByItself = isReady && rows.some((row) => row.server && followed.includes(row.server));
  const continueTurn = useEffectEvent(() => answer.mutate({ skip: false }));
  useEffect(() => {
    if (continuesByItself) continueTurn();
  }, [continuesByItself]);

  const error = servers.error ?? revoke.error ?? answer.error;
  if (rows.length === 0 && waiting.length === 0 && !error) return null;

  function action({ name, server, url, authorized }: Row) {
    if (!server) return !authorized && url && <AuthorizeLink name={name} href={url} />;
    if (!authorized)
      return <Authorize agent={agent} server={server} onFollow={() => setFollowed([...followed, server])} />;
    const forget = () => {
      setFollowed([]);
      revoke.mutate(server);
    };
    return (
      <Button size="sm" variant="ghost" aria-label={`Revoke ${name}`} busy={revoke.isPending} onClick={forget}>
        Revoke
      </Button>
    );
  }

  return (
    <div className={cx(styles.authorizations, waiting.length > 0 && styles.waiting)}>
      <table aria-label="Tool authorization">
        <thead className="visually-hidden">
          <tr>
            <th>Tools</th>
            <th>Status</th>
            <th>Action</th>
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={row.key}>
              <th scope="row">
                {row.name} <span className={styles.detail}>{row.detail}</span>
              </th>
              <td>
                <Badge tone={row.authorized ? "accent" : "amber"}>
                  {row.authorized ? <Check /> : <Lock />}
                  {row.authorized ? "Authorized" : "Not Authorized"}
                </Badge>
              </td>
              <td>{canAct && action(row)}</td>
            </tr>
          ))}
        </tbody>
      </table>
      {waiting.length > 0 && canAct && (
        <div className={styles.line}>
          <p role="status">{isReady ? "Your message can go on." : "Your message waits for authorization."}</p>
          {(isReady || !waiting.every(serverOf)) && (
            <Button size="sm" busy={answer.isPending} onClick={() => answer.mutate({ skip: false })}>
              Continue
            </Button>
          )}
          {!isReady && (
            <Button size="sm" busy={answer.isPending} onClick={() => answer.mutate({ skip: true })}>
              Skip
            </Button>
          )}
        </div>
      )}
      {error && <Failure error={error} />}
    </div>
  );
}
