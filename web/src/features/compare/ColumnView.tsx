import { Maximize2, Square, X } from "lucide-react";
import { Suspense, useEffect, useEffectEvent } from "react";
import { changeConversation, stopTurn, useConversationValue } from "../../live";
import {
  type Column,
  type ColumnSetup,
  changeColumn,
  MODES,
  MOST_COLUMNS,
  newColumn,
  type Overrides,
  type QueuedMessage,
  setColumns,
  useComparison,
  useSession,
  withQueueHeld,
} from "../../session";
import {
  Badge,
  Button,
  Empty,
  Failure,
  IconButton,
  NamedOptions,
  plural,
  Segmented,
  Select,
  toast,
  toastFailure,
} from "../../ui";
import { hasRuntime, useAgent, useAgents, useIsAgentGone } from "../agents";
import { ToolAuthorizations } from "../authorization";
import { ConversationLog } from "../chat";
import { MocksButton } from "../mocks";
import { ModelSettings } from "../models";
import { ExportTestButton } from "../tests";
import styles from "./Compare.module.css";
import { comparedWith } from "./Differences";
import type { Exchange, Row } from "./exchanges";
import { HeldMessages } from "./HeldMessages";
import { RankedFigures } from "./RankedFigures";
import { useColumnQueue } from "./useColumnQueue";

type Props = {
  column: Column;
  number: number;
  latest: Exchange | undefined;
  /** What all columns replied to the message of `latest`. */
  row: Row["cells"];
  /** These are the first column's messages, which a column without any offers to send. */
  missed: QueuedMessage[];
  canRemove: boolean;
  onShowDifferences: () => void;
};

export function ColumnView({ column, number, latest, row, missed, canRemove, onShowDifferences }: Props) {
  const { key, conversationId, queue } = column;
  useFollowConversation(column);
  const delivery = useColumnQueue(column);
  const isRunning = latest?.status === "running";

  function stop() {
    changeColumn(key, withQueueHeld);
    if (latest) stopTurn(latest.turnId).catch(toastFailure);
  }

  function skip() {
    changeColumn(key, (now) => ({ queue: now.queue.slice(1) }));
    delivery.retry();
  }

  const catchUp = missed.length > 0 && !queue.length && (
    <Button onClick={() => changeColumn(key, () => ({ queue: missed.map((message) => ({ ...message })) }))}>
      Send the same {missed.length === 1 ? "message" : plural(missed.length, "message")}
    </Button>
  );
  return (
    <section aria-label={`Column ${number}`} className={styles.column}>
      <Head column={column} canRemove={canRemove} onChanged={delivery.retry} />
      {conversationId && latest ? (
        <ConversationLog
          conversationId={conversationId}
          top={<ToolAuthorizations conversationId={conversationId} agentId={column.agentId} />}
        />
      ) : (
        <Empty action={catchUp}>Choose what this column tries: an agent, a model or a prompt.</Empty>
      )}
      <div className={styles.foot}>
        {delivery.error && (
          <>
            <Failure error={delivery.error} onRetry={delivery.retry} />
            <Button size="sm" variant="ghost" onClick={skip}>
              Skip this message
            </Button>
          </>
        )}
        <HeldMessages column={column} />
        {delivery.isReading && (
          <p role="status" className="muted">
            Reading the files...
          </p>
        )}
        {isRunning && queue.length > 0 && <p className="muted">{plural(queue.length, "message")} waiting</p>}
        {latest && conversationId && (
          <>
            <div className={styles.line}>
              <div className={styles.verdicts}>
                {isRunning ? (
                  <Button size="sm" icon={<Square />} onClick={stop}>
                    Stop this column
                  </Button>
                ) : (
                  number > 1 && <Verdicts exchange={latest} row={row} onClick={onShowDifferences} />
                )}
              </div>
              <ExportTestButton conversationId={conversationId} />
              <IconButton
                label="Open in the chat"
                icon={<Maximize2 />}
                onClick={() => useSession.getState().openConversation(conversationId)}
              />
            </div>
            <RankedFigures exchange={latest} row={row} />
          </>
        )}
      </div>
    </section>
  );
}

/** While Compare was closed, the column's conversation may have been deleted, or given other settings in the chat. */
function useFollowConversation({ key, conversationId }: Column) {
  const { status, record, isUsed } = useConversationValue(conversationId, ({ status, record, turns }) => ({
    status,
    record,
    isUsed: turns.length > 0,
  }));
  const follow = useEffectEvent(() => {
    if (status === "not_found") changeColumn(key, () => ({ conversationId: null }));
    // A conversation that the column has just created may lag behind the column's own settings.
    else if (record && isUsed) {
      changeColumn(key, () => ({ agentId: record.agent_id, overrides: record.overrides as Overrides }));
    }
  });
  useEffect(() => {
    if (status !== "loading") follow();
  }, [status]);
}

/** Takes a column out, with an Undo if it holds anything that was typed. */
function removeColumn(column: Column, message: string, replacement?: Column): void {
  const index = useComparison.getState().columns.indexOf(column);
  setColumns((all) => all.flatMap((each) => (each.key === column.key ? (replacement ?? []) : each)));
  const removed = withQueueHeld(column);
  if (Object.keys(column.overrides).length === 0 && !removed.held?.length) return;
  const undo = () =>
    setColumns((all) => {
      const others = all.filter(({ key }) => key !== replacement?.key);
      return others.length < MOST_COLUMNS ? others.toSpliced(index, 0, removed) : all;
    });
  toast(message, { undo });
}

function Verdicts({ exchange, row, onClick }: { exchange: Exchange; row: Row["cells"]; onClick: () => void }) {
  const [reference] = comparedWith(exchange, row);
  if (!reference) return null;
  const signatures = ({ calls }: Exchange) => calls.map(({ signature }) => signature).join();
  const verdicts = [
    exchange.text !== reference.text && "Text differs",
    signatures(exchange) !== signatures(reference) && "Tool calls differ",
  ].filter((verdict) => verdict !== false);
  if (verdicts.length === 0) return <Badge>Same reply</Badge>;
  return verdicts.map((verdict) => (
    <button key={verdict} type="button" onClick={onClick}>
      <Badge tone="blue">{verdict}</Badge>
    </button>
  ));
}

function Head({ column, canRemove, onChanged }: { column: Column; canRemove: boolean; onChanged: () => void }) {
  const { key, agentId, mode, overrides } = column;
  const agent = useAgent(agentId).data;
  const isGone = useIsAgentGone(agentId);
  const listed = useAgents().data ?? [];
  const agents = agent && !listed.some(({ id }) => id === agent.id) ? [agent, ...listed] : listed;

  /** Changing the agent or mode starts a new conversation. The old one stays in history. */
  function replace(changes: Partial<ColumnSetup>) {
    const fresh = newColumn({ agentId, mode, overrides: {}, ...changes });
    removeColumn(column, "The column starts again, without its settings and waiting messages", fresh);
  }

  function tune(changes: Overrides) {
    changeColumn(key, (now) => ({ overrides: { ...now.overrides, ...changes } }));
    const now = useComparison.getState().columns.find((each) => each.key === key);
    if (now?.conversationId) changeConversation(now.conversationId, { overrides: now.overrides }).catch(toastFailure);
    onChanged();
  }

  function chooseAgent(id: string) {
    const chosen = agents.find((each) => each.id === id);
    replace({ agentId: id, mode: chosen && !hasRuntime(chosen) ? "model" : mode });
  }

  return (
    <div className={styles.head}>
      <div className={styles.line}>
        <Select aria-label="Agent" value={agentId} onChange={(event) => chooseAgent(event.target.value)}>
          {isGone && !agent && <option value={agentId}>This agent is gone. Choose another</option>}
          <NamedOptions items={agents} />
        </Select>
        <Segmented label="Mode" value={mode} onChange={(next) => replace({ mode: next })} options={MODES} />
        <MocksButton agentId={agentId} place={column} />
        {canRemove && (
          <IconButton label="Remove column" icon={<X />} onClick={() => removeColumn(column, "Column removed")} />
        )}
      </div>
      {agent && mode === "model" && (
        <Suspense>
          <ModelSettings agent={agent} overrides={overrides} onChange={tune} />
        </Suspense>
      )}
    </div>
  );
}
