import { ArrowUpRight } from "lucide-react";
import { useState } from "react";
import { useSession } from "../../session";
import { Badge, errorMessage, Failure } from "../../ui";
import { protocolLabel, useAgent, useAgentStatus } from "../agents";
import type { Outgoing } from "../composer";
import styles from "./Chat.module.css";

const MOST_EXAMPLES = 6;

/** Without `onSend`, the examples are left out. */
export function NewChat({ onSend }: { onSend?: (message: Outgoing) => Promise<unknown> }) {
  const agentId = useSession((session) => session.agentId);
  const isModel = useSession((session) => session.mode === "model");
  const agent = useAgent(agentId).data;
  const status = useAgentStatus(isModel ? null : agentId).data;
  const [sending, setSending] = useState(false);
  const [problem, setProblem] = useState<string | null>(null);
  const match = status?.detection?.match;
  const examples = onSend ? [...new Set(match?.examples)].slice(0, MOST_EXAMPLES) : [];
  if (!agent) return null;
  const kind = isModel ? "Model mode" : protocolLabel(agent, status);

  function send(text: string) {
    setSending(true);
    onSend?.({ text, is_json: false })
      .catch((error) => setProblem(errorMessage(error)))
      .finally(() => setSending(false));
  }

  return (
    <div className={styles.newChat}>
      <h2>
        {(agent.source === "address" && match?.name) || agent.name}
        {kind && <Badge>{kind}</Badge>}
      </h2>
      <p>Say something, and see its reasoning, tool calls, time and cost as they happen.</p>
      {examples.length > 0 && (
        <ul aria-label="Examples">
          {examples.map((example) => (
            <li key={example}>
              <button type="button" disabled={sending} onClick={() => send(example)}>
                {example}
                <ArrowUpRight />
              </button>
            </li>
          ))}
        </ul>
      )}
      {problem && <Failure error={problem} />}
    </div>
  );
}
