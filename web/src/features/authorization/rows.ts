/** The table lists MCP servers that use OAuth, and what the agent itself asked to have authorized. */
import type { Turn } from "../../live";
import type { Authorization } from "./useAuthorizations";

export type Pending = Turn["pending"][number];
export type Row = { key: string; name: string; detail: string; authorized: boolean; server?: string; url?: string };

export const asked = (turn: Turn | undefined) => turn?.pending.filter((item) => item.kind === "authorization") ?? [];

export function serverOf(pending: Pending): string | undefined {
  const server = pending.native?.mcp_server;
  return typeof server === "string" ? server : undefined;
}

/** Until `servers` are up to date, a server that the message waits for counts as not authorized. */
export function tableRows(servers: Authorization[], branch: Turn[], isUpToDate: boolean): Row[] {
  const rows = new Map<string, Row>();
  const addServer = (server: string, detail: string, authorized: boolean) =>
    rows.set(`mcp ${server}`, { key: `mcp ${server}`, name: server, server, detail, authorized });

  for (const server of asked(branch.at(-1)).map(serverOf)) if (server && !isUpToDate) addServer(server, "", false);
  for (const { server, tools, state } of servers) addServer(server, tools.join(", "), state === "authorized");
  for (const [index, turn] of branch.entries()) {
    for (const pending of asked(turn).filter((item) => !serverOf(item))) {
      const name = turn.tool_calls.find((call) => call.id === pending.call_id)?.name ?? turn.agent_name;
      const url = pending.url && /^https?:\/\//i.test(pending.url) ? pending.url : undefined;
      const authorized = hasContinued(branch[index + 1]);
      rows.set(`agent ${name}`, { key: `agent ${name}`, name, detail: pending.prompt, authorized, url });
    }
  }
  return [...rows.values()];
}

/** An agent keeps its own tokens, so the only sign of an authorization is that the agent continued. */
function hasContinued(next: Turn | undefined): boolean {
  const answers = next?.input.answers ?? [];
  const accepted = next?.status === "completed" || (next?.status === "input_required" && !asked(next).length);
  return accepted && answers.length > 0 && answers.every((answer) => answer.approved !== false);
}
