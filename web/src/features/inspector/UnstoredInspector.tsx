import { useMemo, useState } from "react";
import type { Turn } from "../../live";
import styles from "./Inspector.module.css";
import { ExecutionLog } from "./log/ExecutionLog";
import { TurnViews } from "./TurnViews";

export default function UnstoredInspector({ turn, onClose }: { turn: Turn; onClose?: () => void }) {
  const [stepId, setStepId] = useState<string | null>(null);
  const turns = useMemo(() => [turn], [turn]);
  return (
    <div className={styles.inspector}>
      <TurnViews stored={false} turn={turn} stepId={stepId} onSelect={setStepId} onClose={onClose} />
      <ExecutionLog stored={false} turns={turns} onSelect={(_, id) => setStepId(id)} />
    </div>
  );
}
