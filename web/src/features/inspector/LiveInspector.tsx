import { ChevronLeft, ChevronRight, Radar } from "lucide-react";
import { useState } from "react";
import { useBranch, useConversationValue } from "../../live";
import { useCommands, useRole, useSession } from "../../session";
import { Failure, formatDuration, IconButton, Skeleton } from "../../ui";
import styles from "./Inspector.module.css";
import { ExecutionLog } from "./log/ExecutionLog";
import { useConversationOf } from "./queries";
import { NoModelSteps } from "./setup/NoModelSteps";
import { TracingDialog } from "./setup/TracingDialog";
import { UnassignedCalls } from "./setup/UnassignedCalls";
import { TurnViews } from "./TurnViews";

export default function LiveInspector() {
  const agentId = useSession((session) => session.agentId);
  const selection = useSession((session) => session.selection);
  const opened = useSession((session) => session.conversationId);
  const comparing = useSession((session) => session.comparing);
  // Each column of a comparison is a conversation of its own.
  const column = useConversationOf(comparing ? selection?.turnId : undefined);
  const conversationId = comparing ? (column.data ?? null) : opened;
  const { select, setInspectorOpen } = useSession.getState();
  const branch = useBranch(conversationId);
  const chosen = useConversationValue(conversationId, ({ turns }) => turns.find(({ id }) => id === selection?.turnId));
  const role = useRole();
  const [settingUp, setSettingUp] = useState(false);
  const canSetUp = agentId !== null && agentId !== "demo" && role !== "viewer";
  useCommands(canSetUp ? [{ label: "Set up tracing", run: () => setSettingUp(true) }] : []);

  // In a comparison no other turn may stand in while the chosen one loads, since it would pass for it.
  const turn = comparing ? chosen : (chosen ?? branch.at(-1));
  const index = branch.findIndex(({ id }) => id === turn?.id);
  const goTo = (to: number) =>
    select(!comparing && to === branch.length - 1 ? null : { turnId: branch[to]?.id ?? "", stepId: null });

  const heading = turn && (
    <div className={styles.turn}>
      <h2>{index < 0 ? "Turn of another branch" : `Turn ${index + 1} of ${branch.length}`}</h2>
      <span className={styles.said}>{turn.input.text.slice(0, 200)}</span>
      {branch.length > 1 && index >= 0 && (
        <span className={styles.pager}>
          <IconButton
            size="sm"
            label="Earlier turn"
            icon={<ChevronLeft />}
            aria-disabled={index === 0}
            onClick={() => index === 0 || goTo(index - 1)}
          />
          <IconButton
            size="sm"
            label="Later turn"
            icon={<ChevronRight />}
            aria-disabled={index === branch.length - 1}
            onClick={() => index === branch.length - 1 || goTo(index + 1)}
          />
        </span>
      )}
      <span className={styles.figure}>{turn.status === "running" ? "running" : formatDuration(turn.latency_ms)}</span>
    </div>
  );

  const awaited = column.error ? (
    <Failure error={column.error} onRetry={column.refetch} />
  ) : (
    <Skeleton label="Loading the turn" />
  );

  return (
    <div className={styles.inspector}>
      <TurnViews
        stored
        turn={turn}
        stepId={chosen ? (selection?.stepId ?? null) : null}
        onSelect={(stepId) => turn && select({ turnId: turn.id, stepId })}
        onClose={() => {
          setInspectorOpen(false);
          // The focused button is gone, so the focus moves to the button that reopens the inspector.
          document.querySelector<HTMLElement>('button[aria-label="Inspector"]')?.focus();
        }}
        onSetUp={canSetUp ? () => setSettingUp(true) : undefined}
        heading={heading}
        withoutTurn={comparing ? awaited : undefined}
        actions={canSetUp && <IconButton label="Set up tracing" icon={<Radar />} onClick={() => setSettingUp(true)} />}
        hint={turn && canSetUp && <NoModelSteps turn={turn} agentId={agentId} onSetUp={() => setSettingUp(true)} />}
      />
      {role === "admin" && <UnassignedCalls />}
      <ExecutionLog turns={branch} onSelect={(turnId, stepId) => select({ turnId, stepId })} />
      {settingUp && agentId && <TracingDialog agentId={agentId} onClose={() => setSettingUp(false)} />}
    </div>
  );
}
