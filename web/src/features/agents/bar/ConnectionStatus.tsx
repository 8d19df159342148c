import { lazy } from "react";
import { Button, cx, ErrorBoundary, Failure, Popover, Skeleton } from "../../../ui";
import { type Agent, isGuess, useAgentStatus } from "../useAgents";
import styles from "./AgentBar.module.css";

const ConnectionDetails = lazy(() => import("./ConnectionDetails"));

const WORDS = { connecting: "Connecting", connected: "Connected", disconnected: "Disconnected" };
const PROCESS_WORDS = { starting: "Loading", running: undefined, stopped: "Stopped", failed: "Failed to start" };

export function ConnectionStatus({ agent }: { agent: Agent }) {
  const { data: status, error } = useAgentStatus(agent.id);
  const process = error ? null : status ? status.process : agent.python ? "starting" : null;
  const state = error ? "disconnected" : process === "starting" ? "connecting" : (status?.state ?? "connecting");
  const trigger = (
    <Button variant="ghost" className={styles.status}>
      <span className={cx(styles.dot, styles[state])} />
      <span aria-live="polite">{(process && PROCESS_WORDS[process]) || WORDS[state]}</span>
      {state === "connected" && (
        <span className={styles.protocol}>
          <span>{status?.protocol?.label ?? "Protocol unknown"}</span>
          {isGuess(agent, status) && " (guess)"}
        </span>
      )}
    </Button>
  );
  return (
    <Popover label="Connection" trigger={trigger} className={styles.details}>
      <ErrorBoundary loading={<Skeleton label="Loading" />}>
        {error ? <Failure error={error} /> : <ConnectionDetails agent={agent} status={status} />}
      </ErrorBoundary>
    </Popover>
  );
}
