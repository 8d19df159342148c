import { type Column, changeColumn, type QueuedMessage } from "../../session";
import { Button } from "../../ui";
import styles from "./Compare.module.css";

/** Lists the messages that a Stop or a reload took out of a column's queue. */
export function HeldMessages({ column: { key, held = [] } }: { column: Column }) {
  function settle(message: QueuedMessage, isSent: boolean) {
    const { lostFiles: _, ...sent } = message;
    changeColumn(key, (now) => ({
      held: now.held?.filter((each) => each !== message),
      queue: isSent ? [...now.queue, sent] : now.queue,
    }));
  }

  if (held.length === 0) return null;
  return (
    <ul aria-label="Messages held back" className={styles.held}>
      {held.map((message, index) => (
        <li key={index} className={styles.line}>
          <p>
            <span className="muted">Held back: </span>
            {message.text || message.files.map(({ name }) => name).join(", ")}
            {!!message.lostFiles?.length && (
              <span className="muted"> (without {message.lostFiles.join(", ")}, which the reload dropped)</span>
            )}
          </p>
          <Button size="sm" disabled={!message.text && !message.files.length} onClick={() => settle(message, true)}>
            Send now
          </Button>
          <Button size="sm" variant="ghost" onClick={() => settle(message, false)}>
            Discard
          </Button>
        </li>
      ))}
    </ul>
  );
}
