import { useMemo, useState } from "react";
import type { Turn } from "../../live";
import styles from "./Inspector.module.css";
import { ExecutionLog } from "./log/ExecutionLog";
import { WithinResult } from "./queries";
import { TurnViews } from "./TurnViews";

type Props = { turn: Turn; result: { runId: string; position: number }; onClose?: () => void };

export default function UnstoredInspector({ turn, result: { runId, position }, onClose }: Props) {
  const [stepId, setStepId] = useState<string | null>(null);
  const turns = useMemo(() => [turn], [turn]);
  const within = useMemo(() => ({ run_id: runId, position }), [runId, position]);
  return (
    <WithinResult value={within}>
      <div className={styles.inspector}>
        <TurnViews stored={false} turn={turn} stepId={stepId} onSelect={setStepId} onClose={onClose} />
        <ExecutionLog turns={turns} onSelect={(_, id) => setStepId(id)} />
      </div>
    </WithinResult>
  );
}
