import { X } from "lucide-react";
import { useState } from "react";
import { type JsonObject, stringifyJson } from "../../api";
import { Button, Field, IconButton, jsonError, plural, Textarea } from "../../ui";
import styles from "./Models.module.css";
import { parsed, summaryOf } from "./settings";
import { useDebouncedField } from "./useDebouncedField";

type Props = { messages: JsonObject[]; onChange: (messages: JsonObject[]) => void };

const MESSAGES_AT_ONCE = 30;

/** A long history shows its latest messages, since each is a field that the browser must lay out. */
export function EarlierMessages({ messages, onChange }: Props) {
  const [shown, setShown] = useState(MESSAGES_AT_ONCE);
  const skipped = Math.max(messages.length - shown, 0);
  return (
    <>
      {skipped > 0 && (
        <Button size="sm" onClick={() => setShown(shown * 5)}>
          Show {plural(skipped, "earlier message")}
        </Button>
      )}
      {[...messages.entries()].slice(skipped).map(([index, message]) => (
        <Message
          key={index}
          number={index + 1}
          message={message}
          onChange={(changed) => onChange(changed ? messages.with(index, changed) : messages.toSpliced(index, 1))}
        />
      ))}
    </>
  );
}

type MessageProps = { number: number; message: JsonObject; onChange: (message: JsonObject | null) => void };

const objectProblem = (text: string) => (text.trim() ? jsonError(text, "object") : "Write a message, or remove it.");

/** Text is edited as text. Anything more, such as a tool call, is edited as the JSON that the model gets. */
function Message({ number, message, onChange }: MessageProps) {
  const text = typeof message.content === "string" && !message.tool_calls ? message.content : null;
  const problem = text === null ? objectProblem : undefined;
  const draft = useDebouncedField(
    text ?? stringifyJson(message, 2),
    (typed) => onChange(text === null ? parsed(typed, message) : { ...message, content: typed }),
    problem,
  );
  const [open, setOpen] = useState(false);
  const label = (
    <>
      <span className="visually-hidden">Message {number}: </span>
      {String(message.role ?? message.type ?? "message")}
    </>
  );
  return (
    <div className={styles.message}>
      {text === null && !open ? (
        <div className={styles.labelled}>
          <span>{label}</span>
          <button type="button" className={styles.folded} title="Edit as JSON" onClick={() => setOpen(true)}>
            {summaryOf(message)}
          </button>
        </div>
      ) : (
        <Field label={label} error={problem?.(draft.value)} className={styles.labelled}>
          <Textarea
            rows={1}
            mono={text === null || message.role === "tool"}
            autoFocus={open}
            className={styles.growing}
            {...draft}
          />
        </Field>
      )}
      <IconButton label={`Remove message ${number}`} size="sm" icon={<X />} onClick={() => onChange(null)} />
    </div>
  );
}
