import { useState } from "react";
import { useProject } from "../../../session";
import { Button, CopyLine, Dialog, Failure, Field, Input, Skeleton } from "../../../ui";
import { type Agent, useAgent, useAgentStatus, useChangeAgent } from "../../agents";
import { useTapAddress } from "../queries";
import { RUN_LINE } from "./NoModelSteps";
import styles from "./Setup.module.css";

const PROVIDERS = [
  { key: "openai", name: "OpenAI", variable: "OPENAI_BASE_URL", usual: "https://api.openai.com/v1" },
  { key: "anthropic", name: "Anthropic", variable: "ANTHROPIC_BASE_URL", usual: "https://api.anthropic.com" },
] as const;

export function TracingDialog({ agentId, onClose }: { agentId: string; onClose: () => void }) {
  const onLaptop = useProject().data?.name != null;
  const found = useAgent(agentId);
  const agent = found.data;
  const address = useTapAddress(agentId);
  const failed = [found, address].find(({ isError }) => isError);
  const isPython = !!useAgentStatus(agentId).data?.python;
  return (
    <Dialog
      title="Set up tracing"
      description="See the model calls, tools and sub-agents that the agent's reply does not show."
      onOpenChange={onClose}
    >
      <div className={styles.ways}>
        {isPython && (
          <p>
            There is nothing to set up. Greenroom runs this agent, and sees its model calls from inside its process.
          </p>
        )}
        {onLaptop && !isPython && (
          <section>
            <h3>Let Greenroom start the agent</h3>
            <p>
              It then sees every model call in Python and Node, with nothing to set up. Name the agent object, or put
              the usual command after the two dashes.
            </p>
            <CopyLine label="Copy the line for an object" text="greenroom my_agent:agent" />
            <CopyLine label="Copy the command" text={RUN_LINE} />
          </section>
        )}
        {failed && <Failure error={failed.error} onRetry={failed.refetch} />}
        {!failed && !(agent && address.data) && <Skeleton label="Loading the agent's address" />}
        {agent && address.data && !isPython && (
          <>
            <section>
              <h3>Model tap</h3>
              <p>
                For another language, or an agent that you start yourself. Greenroom forwards its model calls untouched,
                and keeps no key.
              </p>
              {PROVIDERS.map((provider) => (
                <Upstream key={provider.key} provider={provider} agent={agent} address={address.data} />
              ))}
            </section>
            <section>
              <h3>OpenTelemetry</h3>
              <p>For an agent that exports GenAI or OpenInference spans over OTLP/HTTP.</p>
              <CopyLine label="Copy the tracing line" text={`OTEL_EXPORTER_OTLP_ENDPOINT=${address.data}`} />
            </section>
          </>
        )}
      </div>
    </Dialog>
  );
}

type UpstreamProps = { provider: (typeof PROVIDERS)[number]; agent: Agent; address: string };

function Upstream({ provider: { key, name, variable, usual }, agent, address }: UpstreamProps) {
  const saved = agent.tap?.[key];
  const [url, setUrl] = useState<string>(saved ?? usual);
  const change = useChangeAgent();
  const on = saved === url;

  function save() {
    const entries = Object.entries({ ...agent.tap, [key]: on ? null : url.trim() }).filter(([, value]) => value);
    const tap = entries.length ? (Object.fromEntries(entries) as Agent["tap"]) : null;
    change.mutate({ id: agent.id, changes: { tap } }, { onSuccess: () => setUrl(url.trim()) });
  }

  return (
    <form
      className={styles.upstream}
      onSubmit={(event) => {
        event.preventDefault();
        save();
      }}
    >
      <Field label={`Forward ${name} calls to`} error={change.error?.message}>
        <div className={styles.inline}>
          <Input mono required value={url} onChange={(event) => setUrl(event.target.value)} />
          <Button type="submit" busy={change.isPending}>
            {on ? "Switch off" : saved ? "Save" : "Switch on"}
            <span className="visually-hidden"> for {name}</span>
          </Button>
        </div>
      </Field>
      {saved && <CopyLine label={`Copy the ${name} line`} text={`${variable}=${address}`} />}
    </form>
  );
}
