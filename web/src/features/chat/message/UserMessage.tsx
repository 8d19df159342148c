import { Check, Pencil, RotateCw, X } from "lucide-react";
import { memo, use, useState } from "react";
import { stringifyJson } from "../../../api";
import type { Turn } from "../../../live";
import { Badge, Button, CopyButton, cx, languageOf, plural, useRemembered } from "../../../ui";
import { SentFiles } from "../../attachments";
import { MessageEditor, type Outgoing } from "../../composer";
import { AddRowButton } from "../../tests";
import { useSendAgain } from "../reply/Waiting";
import { clipped } from "../toolText";
import { Busy, TurnActions } from "../turnActions";
import { BranchSwitcher } from "./BranchSwitcher";
import styles from "./UserMessage.module.css";

const SHOWN_AT_FIRST = 2000;

type Props = { turn: Turn };

export const UserMessage = memo(
  function UserMessage({ turn, siblings }: Props & { siblings: string[] | undefined }) {
    const actions = use(TurnActions);
    const [edit, setEdit] = useRemembered<string | null>(`edit.${turn.conversation_id}.${turn.id}`, null);
    const [wasEditing, setWasEditing] = useState(false);
    const { sendAgain, card } = useSendAgain(turn);
    const editing = edit !== null && !actions.readOnly;
    if (editing && !wasEditing) setWasEditing(true);
    const { text, is_json: isJson, files = [], answers = [] } = turn.input;
    return (
      <div className={styles.message}>
        {files.length > 0 && <SentFiles files={files} />}
        {editing ? (
          <Editor turn={turn} text={edit} onChange={setEdit} />
        ) : text ? (
          <Bubble text={text} isJson={!!isJson} />
        ) : (
          answers.map((answer) => <GivenAnswer key={answer.call_id} answer={answer} />)
        )}
        {card}
        {!editing && (
          <div className={styles.foot}>
            <div className={styles.actions}>
              {text && <CopyButton text={text} showLabel />}
              {!actions.readOnly && (text || answers.length === 0) && (
                <Button
                  size="sm"
                  variant="ghost"
                  icon={<Pencil />}
                  autoFocus={wasEditing}
                  onClick={() => setEdit(text)}
                >
                  Edit
                </Button>
              )}
              {!actions.readOnly && (
                <Button size="sm" variant="ghost" icon={<RotateCw />} onClick={sendAgain}>
                  Rerun
                </Button>
              )}
              {!actions.readOnly && text && <AddRowButton message={text} />}
            </div>
            {siblings && <BranchSwitcher turn={turn} siblings={siblings} />}
          </div>
        )}
      </div>
    );
  },
  // The turn changes on every frame of its reply, but its message does not, so the message is not rendered again.
  (old, now) => old.turn.id === now.turn.id && old.turn.input === now.turn.input && old.siblings === now.siblings,
);

/** A null text closes the editor. */
function Editor({ turn, text, onChange }: Props & { text: string; onChange: (text: string | null) => void }) {
  const actions = use(TurnActions);
  const disabled = use(Busy);
  async function save(message: Outgoing) {
    if (await actions.send(turn.parent_id, { ...message, based_on: turn.id })) onChange(null);
  }
  return <MessageEditor {...{ text, disabled, onChange }} onSave={save} onCancel={() => onChange(null)} />;
}

function Bubble({ text, isJson }: { text: string; isJson: boolean }) {
  const [whole, setWhole] = useState(false);
  const isLong = text.length > 1.5 * SHOWN_AT_FIRST;
  return (
    <div className={cx(styles.bubble, isJson && styles.json)}>
      {isJson && <Badge tone="blue">JSON</Badge>}
      <p dir="auto" lang={languageOf(text)}>
        {isLong && !whole ? clipped(text, SHOWN_AT_FIRST) : text}
      </p>
      {isLong && (
        <button type="button" className={styles.more} aria-expanded={whole} onClick={() => setWhole(!whole)}>
          {whole ? "Show less" : `Show all ${plural(text.length, "character")}`}
        </button>
      )}
    </div>
  );
}

function GivenAnswer({ answer }: { answer: NonNullable<Turn["input"]["answers"]>[number] }) {
  const { approved, text, error, result } = answer;
  if (text) return <Bubble text={text} isJson={false} />;
  if (approved != null) {
    return (
      <p className={cx(styles.bubble, styles.verdict)}>
        {approved ? <Check /> : <X />}
        {answer.arguments ? "Approved with other arguments" : approved ? "Approved" : "Refused"}
      </p>
    );
  }
  return (
    <div className={cx(styles.bubble, styles.json)}>
      <Badge tone="blue">{error == null ? "Result" : "Error"}</Badge>
      <p>{clipped(error ?? (typeof result === "string" ? result : stringifyJson(result)), SHOWN_AT_FIRST)}</p>
    </div>
  );
}
