import { Check, Hand } from "lucide-react";
import { use } from "react";
import { type JsonObject, parseJson, readJson, type Schemas, stringifyJson } from "../../../api";
import type { ToolCallPart, Turn } from "../../../live";
import { Button, Field, isEnter, JsonField, JsonView, jsonError, Textarea, useRemembered } from "../../../ui";
import { structured } from "../toolText";
import { SendingButton, TurnActions } from "../turnActions";
import { Arguments } from "./ToolCall";
import styles from "./Waiting.module.css";
import { answersKey, type Given, type Item, itemsOf } from "./waitingItems";

/** Longer arguments would be clipped on one line, and the user must be able to see all that they approve. */
const LONGEST_ON_A_LINE = 120;

type Answer = Schemas["Answer"];

const indented = (text: string) => stringifyJson(structured(text) ?? {}, 2);

function answerOf({ kind, callId: call_id, call }: Item, { approved, edit, text = "", asError }: Given): Answer {
  if (kind === "approval") {
    const isEdited = approved && edit && indented(edit) !== indented(call?.text ?? "");
    return isEdited ? { call_id, approved, arguments: parseJson(edit) as JsonObject } : { call_id, approved };
  }
  if (kind === "input") return { call_id, text };
  if (asError) return { call_id, error: text };
  const reading = readJson(text);
  return { call_id, result: reading.ok ? reading.value : text };
}

/** Takes the answers to all that a turn waits for. With `onCancel`, it asks again what was answered before. */
export default function WaitingCard({ turn, onCancel }: { turn: Turn; onCancel?: () => void }) {
  const actions = use(TurnActions);
  const [kept, keep] = useRemembered<Record<string, Given> | null>(answersKey(turn), null);
  const given = kept ?? {};
  const items = itemsOf(turn);
  const onlyApprovals = items.every((item) => item.kind === "approval");
  const isComplete = (all: typeof given) =>
    items.every(({ key, kind }) => (kind === "approval" ? all[key]?.approved !== undefined : all[key]?.text?.trim()));

  async function submit(all: typeof given) {
    if (!isComplete(all)) return;
    const answers = items.map((item) => answerOf(item, all[item.key] ?? {}));
    // The answer to a lone question is an ordinary message, which can be edited later.
    const text = turn.pending.length === 1 && answers.length === 1 && answers[0]?.text;
    if (await actions.send(turn.id, text ? { text } : { answers })) keep(null);
  }

  function give({ key }: Item, change: Given) {
    const all = { ...given, [key]: { ...given[key], ...change } };
    keep(all);
    if (onlyApprovals) void submit(all);
  }

  function cancel() {
    keep(null);
    onCancel?.();
  }

  return (
    <fieldset className={styles.card} aria-label={onlyApprovals ? "Approval needed" : "The agent is waiting"}>
      {items.map((item) => {
        const props = { item, given: given[item.key] ?? {}, onGive: (change: Given) => give(item, change) };
        if (item.kind === "approval") return <Approval key={item.key} {...props} />;
        return <Typed key={item.key} {...props} onEnter={() => submit(given)} />;
      })}
      {(onCancel || items.length > 1 || !onlyApprovals) && (
        <div className={styles.foot}>
          <p>
            {onCancel && "This starts a branch. "}
            {items.length > 1 && "Nothing is sent until each has its answer."}
          </p>
          {onCancel && <Button onClick={cancel}>Cancel</Button>}
          {!onlyApprovals && (
            <SendingButton disabled={!isComplete(given)} onClick={() => submit(given)}>
              {items.some((item) => item.kind === "result") ? "Submit result" : "Submit answer"}
            </SendingButton>
          )}
        </div>
      )}
    </fieldset>
  );
}

type ItemProps = { item: Item; given: Given; onGive: (change: Given) => void };

function Approval({ item: { prompt, call, editable }, given: { approved, edit }, onGive }: ItemProps) {
  const isEditing = edit !== undefined;
  const isInvalid = isEditing && (!edit.trim() || !!jsonError(edit, "object"));
  // An approval holds only for the arguments that it was given for.
  const setEdit = (text?: string) => onGive({ edit: text, approved: undefined });
  return (
    <div className={styles.approval}>
      <Hand />
      <div className={styles.question}>
        <p>{prompt}</p>
        {isEditing ? (
          <JsonField label={`Arguments of ${call?.name}`} expect="object" value={edit} onChange={setEdit} />
        ) : (
          call && <Call call={call} />
        )}
      </div>
      <div className={styles.verdicts}>
        {editable && call && (
          <Button variant="ghost" onClick={() => setEdit(isEditing ? undefined : indented(call.text))}>
            {isEditing ? "Discard the edit" : "Edit arguments"}
          </Button>
        )}
        <SendingButton
          icon={approved === false && <Check />}
          aria-pressed={approved === false}
          onClick={() => onGive({ approved: false })}
        >
          Refuse
        </SendingButton>
        <SendingButton
          variant={approved === false ? undefined : "primary"}
          icon={approved && <Check />}
          aria-pressed={!!approved}
          disabled={isInvalid}
          onClick={() => onGive({ approved: true })}
        >
          Approve
        </SendingButton>
      </div>
    </div>
  );
}

function Call({ call: { name, text } }: { call: ToolCallPart }) {
  const isLong = text.length > LONGEST_ON_A_LINE;
  return (
    <div className={styles.call}>
      <code>
        <b>{name}</b>({isLong ? "…" : <Arguments text={text} />})
      </code>
      {isLong && <JsonView value={structured(text) ?? text} openDepth={3} />}
    </div>
  );
}

function Typed({ item, given, onGive, onEnter }: ItemProps & { onEnter: () => void }) {
  const isResult = item.kind === "result";
  return (
    <div className={styles.typed}>
      {isResult && item.call && <Call call={item.call} />}
      <Field label={item.prompt} hint={isResult && "The agent left this call to you. Type JSON or plain text."}>
        <Textarea
          mono={isResult}
          rows={2}
          value={given.text ?? ""}
          onChange={(event) => onGive({ text: event.target.value })}
          onKeyDown={(event) => {
            if (!isEnter(event) || event.shiftKey) return;
            event.preventDefault();
            onEnter();
          }}
        />
      </Field>
      {isResult && (
        <label className={styles.asError}>
          <input type="checkbox" checked={!!given.asError} onChange={(e) => onGive({ asError: e.target.checked })} />
          The tool failed, and this is its error
        </label>
      )}
    </div>
  );
}
