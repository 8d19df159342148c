import type { Turn } from "../../live";
import { ConfirmDialog, plural } from "../../ui";
import { useAgentStatus } from "../agents";

export type Question = { repeated: Turn[]; answer: (agreed: boolean) => void };

export default function ForkWarning({ repeated, answer, agentId }: Question & { agentId?: string }) {
  const isStarted = !!useAgentStatus(agentId).data?.process;
  const tools = [...new Set(repeated.flatMap((turn) => turn.tool_calls.map((call) => call.name)))];
  const really = `may answer differently, and its tools really run again${tools.length ? ` (${tools.join(", ")})` : ""}.`;
  return (
    <ConfirmDialog
      title="Branch in a new session?"
      description="This agent holds the history itself and cannot fork it."
      confirmLabel="Start the branch"
      variant="primary"
      onConfirm={() => answer(true)}
      onCancel={() => answer(false)}
    >
      <p>
        {repeated.length === 0
          ? "The branch starts a new session, which remembers nothing of this one."
          : `A new session is first sent the ${plural(repeated.length, "earlier message")} again. ` +
            (isStarted
              ? `Greenroom answers their model calls and tools from its recordings. For a turn that has none, the agent ${really}`
              : `The agent ${really}`)}{" "}
        The present branch stays as it is.
      </p>
    </ConfirmDialog>
  );
}
