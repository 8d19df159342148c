import { CircleHelp } from "lucide-react";
import { useState } from "react";
import type { Step } from "../../../live";
import { Button, Dialog, Failure, formatWhen, Notice, Skeleton, toastFailure } from "../../../ui";
import { Fold } from "../details/pieces";
import { figures, Raw } from "../details/StepDetails";
import { WholeCall } from "../details/Transcript";
import frame from "../Inspector.module.css";
import { useClearUnassigned, useUnassignedCall, useUnassignedCalls } from "../queries";
import styles from "./Setup.module.css";

export function UnassignedCalls() {
  const calls = useUnassignedCalls().data ?? [];
  const clear = useClearUnassigned();
  const [open, setOpen] = useState(false);
  if (calls.length === 0) return null;
  const outcome = { onSuccess: () => setOpen(false), onError: toastFailure };
  return (
    <>
      <button type="button" className={frame.footRow} onClick={() => setOpen(true)}>
        <CircleHelp size={12} />
        Unassigned calls ({calls.length})
      </button>
      <Dialog
        open={open}
        onOpenChange={setOpen}
        size="lg"
        title="Unassigned calls"
        description="These model calls came through the tap while no turn was running, or could have belonged to several. An agent that passes on the traceparent header has its calls placed for certain."
        footer={
          <Button busy={clear.isPending} onClick={() => clear.mutate(undefined, outcome)}>
            Clear all
          </Button>
        }
      >
        <div>
          {calls.map(({ agent_name, step }) => (
            <Fold
              key={step.id}
              title={step.name}
              note={[formatWhen(step.started_at), agent_name, step.error ? "failed" : figures(step, "model")]
                .filter(Boolean)
                .join(", ")}
            >
              <Call brief={step} />
            </Fold>
          ))}
        </div>
      </Dialog>
    </>
  );
}

function Call({ brief }: { brief: Step }) {
  const call = useUnassignedCall(brief);
  if (call.status === "pending") return <Skeleton label="Loading the call" />;
  if (call.status === "error") return <Failure error={call.error} onRetry={call.refetch} />;
  const { request, response, error } = call.data;
  return (
    <div className={styles.call}>
      {error && <Notice tone="red">{error}</Notice>}
      <WholeCall call={call.data.call} />
      <Fold title="Raw">
        <Raw value={{ request, response }} missing="" />
      </Fold>
    </div>
  );
}
