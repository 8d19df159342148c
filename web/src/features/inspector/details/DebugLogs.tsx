import { useState } from "react";
import type { Step, Turn } from "../../../live";
import { Button, CopyButton, formatDuration, formatTime, JsonView, plural } from "../../../ui";
import { useAgentProcess } from "../../agents";
import { useOutcomes } from "../queries";
import { describeExit } from "../setup/AgentExitNotice";
import styles from "./Details.module.css";
import { Facts, Fold, LongText, Nothing, Section } from "./pieces";

const LINES_AT_ONCE = 200;
const PROCESS_LINES = 2000;
const SOURCES = {
  protocol: "the agent's protocol",
  tap: "the agent's model calls",
  span: "an OpenTelemetry span",
  process: "inside the agent's process",
};

type Line = { when: string; text: string; level?: string };

export function DebugLogs({ turn, step, stored }: { turn: Turn; step: Step; stored: boolean }) {
  const logs = turn.parts.flatMap((part) =>
    part.kind === "log" ? [{ when: formatDuration(part.at_ms), text: part.text, level: part.level }] : [],
  );
  const session = turn.session?.id;
  // What an object or a callable prints belongs to its turn.
  const isPython = turn.protocol === "python";
  return (
    <>
      <Section title={isPython ? "Status messages and output" : "Status messages"}>
        {logs.length ? <Lines lines={logs} /> : <Nothing>None in this turn.</Nothing>}
      </Section>
      {turn.steps.some(({ kind }) => kind === "guardrail") && <Guardrails turn={turn} />}
      {stored && !isPython && <ProcessOutput />}
      <Facts
        facts={[
          ["Session id", session == null ? "none" : <Id key="session" name="session id" id={String(session)} />],
          ["Trace id", <Id key="trace" name="trace id" id={turn.trace_id} />],
          ...(step.call_id ? [["Call id", <Id key="call" name="call id" id={step.call_id} />] as const] : []),
          ["Started", formatTime(step.started_at, { seconds: true })],
          ["Seen by", SOURCES[step.source]],
        ]}
      />
      <div>
        {step.attributes && (
          <Fold title="Attributes">
            <JsonView value={step.attributes} openDepth={1} />
          </Fold>
        )}
        <Fold title="Settings that this turn used">
          <JsonView value={turn.agent} />
        </Fold>
      </div>
    </>
  );
}

function Id({ name, id }: { name: string; id: string }) {
  return (
    <span className={styles.id}>
      <code>{id}</code>
      <CopyButton label={`Copy the ${name}`} text={id} />
    </span>
  );
}

function Guardrails({ turn }: { turn: Turn }) {
  const outcomes = useOutcomes(turn);
  const outcome = ({ id, error, duration_ms }: Step) =>
    error ?? outcomes?.[id] ?? (duration_ms == null ? "running" : outcomes ? "no error" : "…");
  const checks = turn.steps.filter(({ kind }) => kind === "guardrail").slice(0, LINES_AT_ONCE);
  return (
    <Section title="Guardrails">
      <Facts mono facts={checks.map((check) => [check.name, outcome(check)])} />
    </Section>
  );
}

function ProcessOutput() {
  const process = useAgentProcess(PROCESS_LINES);
  if (!process) return null;
  const lines = process.output.map(({ at, text }) => ({ when: formatTime(at, { seconds: true }), text }));
  const { stopped, exit_status } = process;
  const state = stopped ? "is stopped" : exit_status === null ? "is running" : describeExit(exit_status);
  return (
    <Section title="Agent output">
      <p className={styles.command}>
        <code>{process.command}</code> {state}
      </p>
      {lines.length ? <Lines lines={lines} atOnce={30} /> : <Nothing>It has printed nothing.</Nothing>}
    </Section>
  );
}

/** The latest ones, oldest first. */
function Lines({ lines, atOnce = LINES_AT_ONCE }: { lines: Line[]; atOnce?: number }) {
  const [shown, setShown] = useState(atOnce);
  return (
    <>
      {lines.length > shown && (
        <Button size="sm" variant="ghost" onClick={() => setShown(shown * 5)}>
          Show earlier ({plural(lines.length - shown, "line")})
        </Button>
      )}
      <ol className={styles.lines}>
        {[...lines.entries()].slice(-shown).map(([index, { when, text, level }]) => (
          <li key={index} data-level={level}>
            <span>{when}</span>
            <LongText mono text={level && level !== "info" ? `${level}: ${text}` : text} />
          </li>
        ))}
      </ol>
    </>
  );
}
