import { RefreshCw } from "lucide-react";
import { useRole } from "../../../session";
import { Button, Failure, Field } from "../../../ui";
import { openAgentDialog } from "../dialogs";
import { RestartButton, StopButton } from "../ProcessButtons";
import { ProtocolSelect } from "../ProtocolSelect";
import { type Agent, type AgentStatus, useChangeAgent, useDetectAgain } from "../useAgents";
import styles from "./AgentBar.module.css";
import { DetectionAttempts } from "./DetectionAttempts";

function explain(agent: Agent, status: AgentStatus | undefined): string {
  if (!status) return agent.python ? `Importing ${agent.python}.` : "Waiting for the address to answer.";
  if (status.process === "starting") return "Its command is running, and does not answer at the address yet.";
  if (status.process === "stopped" || status.process === "failed") return status.message ?? "";
  if (status.python) {
    const why = agent.url ? `Nothing listens at ${agent.url}, so ` : "";
    return `${why}Greenroom runs ${status.python} itself. An edit to its code applies to the next message.`;
  }
  if (status.state === "disconnected") return `${status.message} Greenroom keeps trying.`;
  if (agent.source === "demo") return "The demo agent is scripted. It runs inside Greenroom and calls no model.";
  const { protocol, detection } = status;
  if (!protocol) return detection?.message ?? "This agent has no address.";
  if (agent.protocol || agent.preset || !detection?.match) return `${protocol.label}, as set for this agent.`;
  const { certain, evidence } = detection.match;
  return certain
    ? `Detected ${protocol.label}: ${evidence}.`
    : `${protocol.label} is a guess: ${evidence}. The first reply will confirm it.`;
}

export default function ConnectionDetails({ agent, status }: { agent: Agent; status: AgentStatus | undefined }) {
  const change = useChangeAgent();
  const detect = useDetectAgain(agent.id);
  const canChange = useRole() !== "viewer";
  const chosen = change.isPending ? change.variables.changes.protocol : agent.protocol;
  return (
    <>
      <p>{explain(agent, status)}</p>
      <DetectionAttempts attempts={status?.detection?.tried ?? []} />
      {canChange && status?.process && (
        <div className={styles.detailActions}>
          <RestartButton />
          {(status.process === "running" || status.process === "starting") && <StopButton />}
        </div>
      )}
      {agent.url && !status?.python && (
        <>
          <Field label="Protocol" hint={agent.source === "config" && "A change is saved in greenroom.yaml."}>
            <ProtocolSelect
              value={chosen ?? ""}
              disabled={!canChange}
              onChange={(protocol) => change.mutate({ id: agent.id, changes: { protocol: protocol || null } })}
            />
          </Field>
          {(change.error ?? detect.error) && <Failure error={change.error ?? detect.error} />}
          <div className={styles.detailActions}>
            <Button icon={<RefreshCw />} busy={detect.isPending} onClick={() => detect.mutate()}>
              Check again
            </Button>
            {canChange && status?.protocol?.name === "rest" && (
              <Button onClick={() => openAgentDialog("template")}>Edit the template</Button>
            )}
          </div>
        </>
      )}
    </>
  );
}
