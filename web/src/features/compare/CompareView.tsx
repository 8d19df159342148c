import { History, Plus, RotateCcw } from "lucide-react";
import { type ReactNode, useState } from "react";
import { branchThrough, stopTurn, useBranch, useConversation } from "../../live";
import {
  type Column,
  MOST_COLUMNS,
  newColumn,
  replaceColumns,
  setColumns,
  useComparison,
  useRole,
  useSession,
  withQueueHeld,
} from "../../session";
import { Button, IconButton, Segmented, toastFailure } from "../../ui";
import { AttachMenu, DropZone, HeldFiles, useHeldFiles } from "../attachments";
import { Composer, type Outgoing } from "../composer";
import { ColumnView } from "./ColumnView";
import styles from "./Compare.module.css";
import { Differences } from "./Differences";
import { byMessage, byPosition, exchangesOf } from "./exchanges";

export function CompareView() {
  const { columns, branches } = useComparison();
  return branches ? <Branches {...branches} /> : <Columns columns={columns} />;
}

function Bar({ children }: { children: ReactNode }) {
  return (
    <div className={styles.bar}>
      {children}
      <Button
        variant="ghost"
        aria-label="Close the comparison"
        onClick={() => useSession.getState().setComparing(false)}
      >
        Close
      </Button>
    </div>
  );
}

function Branches({ conversationId, turnIds }: { conversationId: string; turnIds: string[] }) {
  const { turns } = useConversation(conversationId);
  const paths = turnIds.map((id) => {
    const path = branchThrough(turns, id);
    return path.slice(path.findIndex((turn) => turn.id === id));
  });
  const siblings = turns.filter((turn) => turn.parent_id === paths[0]?.[0]?.parent_id);
  const titles = turnIds.map((key, index) => {
    const { model, rerun_of } = paths[index]?.[0] ?? {};
    const name = `Branch ${siblings.findIndex(({ id }) => id === key) + 1}`;
    return { key, text: [name, rerun_of && "run again", model].filter(Boolean).join(" · ") };
  });
  return (
    <div className={styles.view}>
      <Bar>
        <h2>Branches, side by side</h2>
      </Bar>
      <Differences rows={byPosition(paths.map(exchangesOf))} titles={titles} conversationId={conversationId} />
    </div>
  );
}

function Columns({ columns }: { columns: Column[] }) {
  const [view, setView] = useState<"replies" | "differences">("replies");
  const isViewer = useRole() === "viewer";
  const files = useHeldFiles();
  const earlier = useComparison((comparison) => comparison.earlier);
  const branches = [
    useBranch(columns[0]?.conversationId),
    useBranch(columns[1]?.conversationId),
    useBranch(columns[2]?.conversationId),
    useBranch(columns[3]?.conversationId),
  ].slice(0, columns.length);
  const exchanges = branches.map(exchangesOf);
  const rows = byMessage(exchanges);
  const running = branches.flat().filter((turn) => turn.status === "running");
  const heard = (branches[0] ?? [])
    .filter(({ input }) => !input.answers?.length)
    .map(({ id, input }) => ({ based_on: id, text: input.text, is_json: !!input.is_json, files: input.files ?? [] }));
  const titles = columns.map(({ key }, index) => {
    const last = branches[index]?.at(-1);
    // The heading names only what holds for every row under it.
    const same = (["agent_name", "model"] as const).filter((name) =>
      branches[index]?.every((turn) => turn[name] === last?.[name]),
    );
    return { key, text: [`Column ${index + 1}`, ...same.map((name) => last?.[name])].filter(Boolean).join(" · ") };
  });

  async function send(outgoing: Outgoing) {
    const message = { ...outgoing, files: files.held.map(({ file }) => file) };
    files.setHeld([]);
    setColumns((all) => all.map((column) => ({ ...column, queue: [...column.queue, { ...message }] })));
  }

  function stop() {
    setColumns((all) => all.map(withQueueHeld));
    for (const turn of running) stopTurn(turn.id).catch(toastFailure);
  }

  function startOver() {
    replaceColumns({ columns: columns.map((column) => newColumn(column)), origin: useComparison.getState().origin });
    setView("replies");
  }

  return (
    <DropZone className={styles.view} onFiles={files.add}>
      <Bar>
        <Segmented
          label="View"
          value={view}
          onChange={setView}
          options={[
            { value: "replies", label: "Replies" },
            { value: "differences", label: "Differences" },
          ]}
        />
        {earlier && (
          <IconButton
            label="Back to the previous comparison"
            icon={<History />}
            onClick={() => replaceColumns(earlier)}
          />
        )}
        <IconButton
          label="Start over with these settings"
          icon={<RotateCcw />}
          disabled={columns.every(({ conversationId }) => !conversationId)}
          onClick={startOver}
        />
        <Button
          variant="ghost"
          aria-label="Add column"
          title="Add column"
          icon={<Plus />}
          disabled={columns.length >= MOST_COLUMNS}
          onClick={() => {
            setColumns((all) => [...all, ...all.slice(-1).map((last) => newColumn(last))]);
            setView("replies");
          }}
        >
          <span className={styles.wideOnly}>Add column</span>
        </Button>
      </Bar>
      {view === "differences" && <Differences rows={rows} titles={titles} />}
      {/* Hidden, not removed: each column sends its own messages. */}
      <div className={styles.columns} data-scrolls-sideways hidden={view !== "replies"}>
        {columns.map((column, index) => {
          const latest = exchanges[index]?.at(-1);
          return (
            <ColumnView
              key={column.key}
              column={column}
              number={index + 1}
              latest={latest}
              row={rows.find(({ cells }) => latest && cells.includes(latest))?.cells ?? []}
              missed={heard}
              canRemove={columns.length > 2}
              onShowDifferences={() => setView("differences")}
            />
          );
        })}
      </div>
      <div className={styles.composer}>
        <Composer
          draftKey="compare"
          onSend={send}
          onStop={stop}
          running={running.length === columns.length}
          disabledReason={isViewer ? "A viewer can only read." : undefined}
          files={files.held.length ? "ready" : "none"}
          onPaste={files.onPaste}
          above={<HeldFiles files={files} />}
          tools={!isViewer && <AttachMenu files={files} />}
        />
      </div>
    </DropZone>
  );
}
