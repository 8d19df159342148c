import { KeyRound, Plus, Trash2 } from "lucide-react";
import { useState } from "react";
import { Button, Failure, Field, FormDialog, IconButton, Input, Switch } from "../../../ui";
import { type Agent, useChangeAgent, useToolList } from "../useAgents";
import { CredentialsDialog, TokenField } from "./CredentialsDialog";
import styles from "./McpServers.module.css";

type Server = Agent["mcp"][string];

/** Each change is saved to the agent at once. */
export function McpServers({ agent }: { agent: Agent }) {
  const change = useChangeAgent();
  const [adding, setAdding] = useState(false);

  function put(name: string, server: Server | null) {
    const { [name]: _, ...others } = agent.mcp;
    change.mutate({ id: agent.id, changes: { mcp: server ? { ...agent.mcp, [name]: server } : others } });
  }

  return (
    <section aria-label="MCP servers" className={styles.servers}>
      <div className={styles.line}>
        <h3>MCP servers</h3>
        <Button size="sm" icon={<Plus />} onClick={() => setAdding(true)}>
          Add a server
        </Button>
      </div>
      {Object.keys(agent.mcp).length === 0 && <p className="muted">Their tools run for real in Model mode.</p>}
      {Object.entries(agent.mcp).map(([name, server]) => (
        <ServerRow key={name} agent={agent} name={name} server={server} onChange={(next) => put(name, next)} />
      ))}
      {change.error && <Failure error={change.error} />}
      {adding && <NewServerDialog agent={agent} onClose={() => setAdding(false)} />}
    </section>
  );
}

const reveal = (list: HTMLElement | null) => list?.scrollIntoView({ block: "nearest" });

type RowProps = { agent: Agent; name: string; server: Server; onChange: (server: Server | null) => void };

function ServerRow({ agent, name, server, onChange }: RowProps) {
  const tools = useToolList(agent, name);
  const [editing, setEditing] = useState(false);
  return (
    <fieldset aria-label={name} className={styles.server}>
      <div className={styles.line}>
        <p>
          {name} <code className="muted">{server.url ?? [server.command, ...(server.args ?? [])].join(" ")}</code>
        </p>
        <Button size="sm" variant="ghost" busy={tools.isPending} onClick={() => tools.mutate()}>
          List tools
        </Button>
        {server.url && (
          <IconButton label={`Credentials of ${name}`} size="sm" icon={<KeyRound />} onClick={() => setEditing(true)} />
        )}
        {/* A program could not be put back from here. */}
        {server.url && (
          <IconButton label={`Remove ${name}`} size="sm" icon={<Trash2 />} onClick={() => onChange(null)} />
        )}
      </div>
      <Switch
        label="Ask before each call"
        checked={!!server.approve}
        onChange={(approve) => onChange({ ...server, approve })}
      />
      {editing && <CredentialsDialog agent={agent} name={name} onClose={() => setEditing(false)} />}
      {tools.error && <Failure error={tools.error} />}
      {tools.data && (
        <ul ref={reveal} aria-label={`Tools of ${name}`}>
          {tools.data.length === 0 && <li className="muted">It has no tools.</li>}
          {tools.data.map((tool) => (
            <li key={tool.name}>
              <code>{tool.name}</code> <span className="muted">{tool.description?.trim().split("\n")[0]}</span>
            </li>
          ))}
        </ul>
      )}
    </fieldset>
  );
}

function NewServerDialog({ agent, onClose }: { agent: Agent; onClose: () => void }) {
  const change = useChangeAgent();
  const [name, setName] = useState("");
  const [url, setUrl] = useState("");
  const [token, setToken] = useState("");
  const isTaken = Object.hasOwn(agent.mcp, name.trim());

  function add() {
    const headers: Record<string, string> = token.trim() ? { Authorization: `Bearer ${token.trim()}` } : {};
    const mcp = { ...agent.mcp, [name.trim()]: { url: url.trim(), headers } };
    if (!isTaken) change.mutate({ id: agent.id, changes: { mcp } }, { onSuccess: onClose });
  }

  return (
    <FormDialog
      title="Add an MCP server"
      description="A server that is started with a command can be named only in greenroom.yaml."
      submitLabel="Add"
      change={change}
      onSubmit={add}
      onClose={onClose}
    >
      <Field label="Name" hint="Letters, digits, - and _." error={isTaken && "Another server has this name."}>
        <Input required pattern="[\w\-]+" value={name} onChange={(event) => setName(event.target.value)} />
      </Field>
      <Field label="Address">
        <Input
          mono
          required
          placeholder="http://localhost:8000/mcp"
          value={url}
          onChange={(e) => setUrl(e.target.value)}
        />
      </Field>
      <TokenField hint="Leave it empty for a server that uses OAuth, or none." value={token} onChange={setToken} />
    </FormDialog>
  );
}
