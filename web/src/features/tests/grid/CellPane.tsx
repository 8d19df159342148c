import { useMutation } from "@tanstack/react-query";
import { MessageSquare, X } from "lucide-react";
import { api, type Schemas } from "../../../api";
import { useRole, useSession } from "../../../session";
import { Button, Failure, IconButton, PaneHeader, Select, Skeleton } from "../../../ui";
import { refreshHistory } from "../../history";
import { TurnInspector } from "../../inspector";
import { AgentLog } from "../reports/AgentLog";
import { Finding } from "../reports/Finding";
import { Status, statusWord } from "../reports/Status";
import { type TracePlace, useCaseResult } from "../useTests";
import styles from "./CellPane.module.css";
import type { Cell } from "./useGrid";

type Props = {
  place: TracePlace;
  title: string;
  cell: Cell;
  onTrace: (place: TracePlace) => void;
  onClose: () => void;
};

/** Shows what a cell's attempt found, above its trace. */
export function CellPane({ place, title, cell, onTrace, onClose }: Props) {
  const { data: result, error, refetch } = useCaseResult(place.runId, place.position);
  const mayChat = useRole() !== "viewer";
  const goOn = useMutation({
    mutationFn: () =>
      api.post<Schemas["ConversationRecord"]>(`/test-runs/${place.runId}/cases/${place.position}/conversation`),
    onSuccess: ({ id }) => {
      useSession.getState().openConversation(id);
      void refreshHistory();
    },
  });
  const findings = result?.steps.filter((step) => step.message) ?? [];
  const failing = findings.find((step) => step.status !== "passed")?.turn;
  const turn = result?.turns.at(place.turn < 0 ? (failing ?? -1) : place.turn);
  return (
    <div className={styles.pane}>
      <PaneHeader className={styles.header}>
        <h2>{title}</h2>
        {result && <Status status={result.status} />}
        <IconButton label="Close" icon={<X />} onClick={onClose} />
      </PaneHeader>
      {error && <Failure error={error} onRetry={refetch} />}
      {!result && !error && <Skeleton label="Loading the trace" />}
      {result && (
        <div className={styles.found}>
          <dl className={styles.texts}>
            {Object.entries(result.cells).map(([name, text]) => (
              <Text key={name} name={name} text={text} />
            ))}
          </dl>
          <dl className={styles.answers}>
            {cell.change && <Text name="The run before" text={cell.before ?? ""} />}
            {turn && <Text name={cell.change ? "This run" : "Reply"} text={result.reply} />}
          </dl>
          {findings.map((step, index) => (
            <Finding key={index} result={step} />
          ))}
          <AgentLog log={result.log} />
          <div className={styles.actions}>
            {cell.attempts.length > 1 && (
              <Select
                aria-label="Attempt"
                value={place.position}
                onChange={(event) => onTrace({ ...place, position: Number(event.target.value), turn: -1 })}
              >
                {cell.attempts.map(({ position, status }, index) => (
                  <option key={position} value={position}>
                    Attempt {index + 1}: {statusWord(status)}
                  </option>
                ))}
              </Select>
            )}
            {turn && result.turns.length > 1 && (
              <Select
                aria-label="Turn"
                value={result.turns.indexOf(turn)}
                onChange={(event) => onTrace({ ...place, turn: Number(event.target.value) })}
              >
                {result.turns.map(({ id }, index) => (
                  <option key={id} value={index}>
                    Turn {index + 1}
                  </option>
                ))}
              </Select>
            )}
            {turn && mayChat && (
              <Button icon={<MessageSquare />} busy={goOn.isPending} onClick={() => goOn.mutate()}>
                Continue in the chat
              </Button>
            )}
          </div>
          {turn && mayChat && <small>The test's mocks do not apply in the chat.</small>}
          {goOn.error && <Failure error={goOn.error} />}
        </div>
      )}
      {turn && (
        <div className={styles.trace}>
          <TurnInspector turn={turn} result={place} />
        </div>
      )}
    </div>
  );
}

function Text({ name, text }: { name: string; text: string }) {
  return (
    <div>
      <dt>{name}</dt>
      <dd>{text || "No text."}</dd>
    </div>
  );
}
