import { type Step, type Turn, useConversationValue } from "../../../live";
import { useRole } from "../../../session";
import { MockThisButton } from "../../mocks";
import { OpenInModelModeButton } from "../../models";
import { RerunButton } from "../rerun/RerunButton";
import { toolResult } from "../steps";
import styles from "./Details.module.css";

type Props = { turn: Turn; step: Step; stored: boolean; loading: boolean; fetchRequest?: () => Promise<Step> };

/** A turn that is not stored, such as one of a test report, has no conversation to go on in. */
export function StepActions({ turn, step, stored, loading, fetchRequest }: Props) {
  const record = useConversationValue(stored ? turn.conversation_id : null, (conversation) => conversation.record);
  const canSend = useRole() !== "viewer" && !!record?.mine;
  // Model mode has its own Run again, with the prompt as it now stands.
  const canRerun = canSend && record.mode !== "model" && (step.kind === "model" || step.kind === "tool");
  return (
    <fieldset className={styles.actions} disabled={loading}>
      {canRerun && <RerunButton turn={turn} step={step} />}
      {canSend && step.kind === "tool" && (
        <MockThisButton
          agentId={record.agent_id}
          call={{ name: step.name, result: toolResult(step, turn), error: step.error }}
        />
      )}
      {fetchRequest && <OpenInModelModeButton turn={turn} fetchStep={fetchRequest} />}
    </fieldset>
  );
}
