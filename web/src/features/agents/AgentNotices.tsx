import type { Schemas } from "../../api";
import { useRole, useSession } from "../../session";
import { Button, Field, Notice, Select } from "../../ui";
import styles from "./AgentNotices.module.css";
import { DetectionAttempts } from "./bar/DetectionAttempts";
import { openAgentDialog } from "./dialogs";
import { RestartButton } from "./ProcessButtons";
import { ProtocolSelect } from "./ProtocolSelect";
import { Traceback } from "./Traceback";
import { type Agent, useAgentStatus, useChangeAgent } from "./useAgents";
import { useOverrides } from "./useOverrides";

function answerToGet(agent: Agent, tried: Schemas["Attempt"][]): string {
  const path = /\/\/[^/?#]*([^?#]*)/.exec(agent.url ?? "")?.[1] || "/";
  return tried.find(({ request }) => request === `GET ${path}`)?.answer ?? "";
}

/** Shows what must be fixed before a new chat's first message. After that, a failed turn shows its own cause. */
export function AgentNotices({ agent }: { agent: Agent }) {
  const { data: status, isPending } = useAgentStatus(agent.id);
  const mode = useSession((session) => session.mode);
  const { overrides, started, apply } = useOverrides();
  const change = useChangeAgent();
  const canChange = useRole() !== "viewer";
  if (started || mode === "model") return null;

  if ((isPending && agent.python) || status?.process === "starting") {
    return <Notice className={styles.notice}>Loading {agent.name}. A message that you send now waits for it.</Notice>;
  }
  if (!status) return null;
  if (status.process === "stopped") {
    return (
      <Notice className={styles.notice} action={<RestartButton size="sm" />}>
        {status.message}
      </Notice>
    );
  }
  if (status.process === "failed") {
    // A command that has ended has a notice of its own, with its output.
    if (!status.python) return null;
    return (
      <Notice tone="red" className={styles.notice}>
        {status.message}
        <Traceback open text={status.log} />
      </Notice>
    );
  }
  if (status.state === "disconnected") {
    return (
      <Notice tone="amber" className={styles.notice}>
        {status.message} Greenroom keeps trying.
      </Notice>
    );
  }
  if (!status.protocol && status.detection?.message) {
    // The status check sends no POST, so a turn's own detection may still succeed for such an address.
    const answer = answerToGet(agent, status.detection.tried);
    const takesOnlyPosts = /^(405|501)/.test(answer);
    return (
      <Notice tone={takesOnlyPosts ? "neutral" : "amber"} className={styles.notice}>
        {takesOnlyPosts
          ? "This address takes only POST. Send a message: one empty POST goes first, to find its protocol."
          : status.detection.message}
        {answer.startsWith("404") &&
          " You can also just send a message: one empty POST goes first, which tells AG-UI and some REST agents."}
        <DetectionAttempts attempts={status.detection.tried} />
        {canChange && (
          <div className={styles.choice}>
            <Field label="Protocol" error={change.error?.message} className={styles.inline}>
              <ProtocolSelect
                value=""
                onChange={(protocol) => change.mutate({ id: agent.id, changes: { protocol } })}
              />
            </Field>
            <Button onClick={() => openAgentDialog("edit")}>Agent settings</Button>
          </div>
        )}
      </Notice>
    );
  }
  const apps = status.detection?.match?.apps ?? [];
  if (apps.length < 2) return null;
  return (
    <div className={styles.notice}>
      <Field label="App or graph" className={styles.inline}>
        <Select
          value={overrides.app ?? agent.app ?? ""}
          onChange={(event) => apply({ ...overrides, app: event.target.value })}
        >
          <option value="" disabled>
            Choose one of {apps.length}
          </option>
          {apps.map((app) => (
            <option key={app}>{app}</option>
          ))}
        </Select>
      </Field>
    </div>
  );
}
