import { ArrowUp, Braces, ListTree, Mic, Square } from "lucide-react";
import {
  type ClipboardEvent,
  lazy,
  type MouseEvent,
  type ReactNode,
  type Ref,
  useEffect,
  useEffectEvent,
  useId,
  useImperativeHandle,
  useMemo,
  useRef,
  useState,
} from "react";
import { looksLikeJson } from "../../api";
import { useSession, useTeam } from "../../session";
import { Badge, Button, cx, ErrorBoundary, errorMessage, IconButton, jsonError, Notice, Skeleton } from "../../ui";
import styles from "./Composer.module.css";
import { useDictation } from "./dictation";
import { readDraft, useDraft, writeDraft } from "./drafts";
import { MessageBox } from "./MessageBox";

const JsonTreeEditor = lazy(() => import("./JsonTreeEditor"));

export type Outgoing = { text: string; is_json: boolean };
export type ComposerHandle = { send(): void; focus(): void };

type Props = {
  /** If it rejects, the error is shown and the draft comes back. */
  onSend: (message: Outgoing) => Promise<unknown>;
  onStop: () => unknown;
  running: boolean;
  draftKey: string;
  /** When this is set, the box is disabled and shows the reason. */
  disabledReason?: string;
  placeholder?: string;
  /** The files that go with the message: whether there are any, and whether they can go yet. */
  files?: "none" | "ready" | "preparing" | "unusable";
  onPaste?: (event: ClipboardEvent) => void;
  above?: ReactNode;
  tools?: ReactNode;
  ref?: Ref<ComposerHandle>;
};

export function Composer({ onSend, onStop, running, draftKey, disabledReason, files = "none", ...slots }: Props) {
  const text = useDraft(draftKey);
  const box = useRef<HTMLTextAreaElement>(null);
  const noteId = useId();
  const [problem, setProblem] = useState<string | null>(null);
  const [asTree, setAsTree] = useState(false);
  const [queued, setQueued] = useState<{ plain: boolean } | null>(null);
  const [sending, setSending] = useState(false);
  const inFlight = useRef(false);
  const shownKey = useRef(draftKey);
  const write = (next: string) => writeDraft(shownKey.current, next);
  const dictation = useDictation(write, setProblem);

  const json = looksLikeJson(text);
  const invalid = useMemo(() => (json && !isValidJson(text) ? jsonError(text) : null), [json, text]);
  const hasContent = text.trim() !== "" || files !== "none";
  const free = hasContent && !disabledReason && !running && !sending && files !== "unusable";

  const onOtherDraft = useEffectEvent(() => {
    dictation.cancel();
    setProblem(null);
    setAsTree(false);
    setQueued(null);
    offerFocus(box.current);
  });
  useEffect(() => {
    shownKey.current = draftKey;
    onOtherDraft();
  }, [draftKey]);

  // Choosing an agent or New chat focuses the box. That waits for a closing list to return the focus to its button.
  const newChats = useSession((session) => session.newChats);
  useEffect(() => {
    if (!newChats) return;
    const timer = setTimeout(() => offerFocus(box.current), 30);
    return () => clearTimeout(timer);
  }, [newChats]);

  // A refusal for want of credits is over once the team has some again.
  const hasCredits = useTeam()?.credits !== 0;
  useEffect(() => {
    if (hasCredits) setProblem(null);
  }, [hasCredits]);

  async function send(plain = false) {
    if (!free || inFlight.current || (invalid && !plain)) return;
    setQueued(files === "preparing" ? { plain } : null);
    if (files === "preparing") return;
    inFlight.current = true;
    dictation.cancel();
    setSending(true);
    setProblem(null);
    setAsTree(false);
    write("");
    box.current?.focus();
    try {
      await onSend({ text, is_json: json && !plain });
    } catch (error) {
      writeDraft(draftKey, [text, readDraft(draftKey)].filter(Boolean).join("\n"));
      setProblem(errorMessage(error));
    } finally {
      inFlight.current = false;
      setSending(false);
    }
  }

  const onFilesSettled = useEffectEvent(() => {
    if (queued && files === "ready") void send(queued.plain);
    setQueued(null);
  });
  useEffect(() => {
    if (files !== "preparing") onFilesSettled();
  }, [files]);

  useImperativeHandle(slots.ref, () => ({ send: () => void send(), focus: () => box.current?.focus() }));

  function stop(click: MouseEvent) {
    if (click.detail > 1) return; // the second half of a double click on Send
    box.current?.focus();
    Promise.resolve(onStop()).catch((error) => setProblem(errorMessage(error)));
  }

  function toggleTree() {
    if (!asTree && !text.trim()) write("{}");
    dictation.cancel();
    setAsTree(!asTree);
  }

  return (
    <div className={styles.composer}>
      {/* A draft hides the placeholder that gives the reason. */}
      {disabledReason && text && <Notice>{disabledReason}</Notice>}
      {problem && (
        <Notice tone="red" action={<Dismiss onClick={() => setProblem(null)} />}>
          {problem}
        </Notice>
      )}
      <div className={cx(styles.frame, json && styles.json, invalid && styles.invalid)}>
        {slots.above}
        {asTree ? (
          <ErrorBoundary loading={<Skeleton label="Loading the tree editor" />}>
            <JsonTreeEditor text={text} onChange={write} />
          </ErrorBoundary>
        ) : (
          <MessageBox
            ref={box}
            aria-label="Message"
            aria-invalid={!!invalid}
            aria-describedby={invalid ? noteId : undefined}
            placeholder={disabledReason ?? (dictation.listening ? "Listening..." : (slots.placeholder ?? "Message"))}
            disabled={!!disabledReason}
            value={text}
            json={json}
            onChange={(event) => {
              dictation.cancel();
              write(event.target.value);
            }}
            onPaste={slots.onPaste}
            onEnter={send}
          />
        )}
        {invalid && (
          <div className={styles.note}>
            <p id={noteId} role="status">
              {invalid}
            </p>
            <Button size="sm" disabled={!free} onClick={() => send(true)}>
              Send as plain text
            </Button>
          </div>
        )}
        <div className={styles.bar}>
          {slots.tools}
          <IconButton
            label="JSON tree editor"
            tooltip={asTree ? "Back to text" : "Edit JSON as a tree"}
            icon={<ListTree />}
            aria-pressed={asTree}
            disabled={!asTree && (!!disabledReason || !!invalid || (!json && text.trim() !== ""))}
            onClick={toggleTree}
          />
          {json && (
            <Badge tone={invalid ? "red" : "blue"}>
              <Braces />
              JSON
            </Badge>
          )}
          <span className={styles.status} role="status">
            {queued && "Goes as soon as the files are read."}
          </span>
          <IconButton
            label="Voice input"
            tooltip={dictation.unavailable ?? (dictation.listening ? "Finish dictating" : "Dictate")}
            aria-description={dictation.unavailable ?? undefined}
            aria-pressed={dictation.listening}
            className={cx(dictation.listening && styles.listening)}
            icon={<Mic />}
            disabled={!!disabledReason || asTree}
            onClick={() => (dictation.listening ? dictation.finish() : dictation.start(text))}
          />
          {running && !disabledReason ? (
            <Button className={styles.main} icon={<Square className={styles.square} />} onClick={stop}>
              Stop
            </Button>
          ) : (
            <Button
              variant="primary"
              className={styles.main}
              icon={<ArrowUp />}
              disabled={!free || !!invalid}
              onClick={() => send()}
            >
              Send
            </Button>
          )}
        </div>
      </div>
    </div>
  );
}

function offerFocus(box: HTMLElement | null) {
  const typingElsewhere = document.activeElement?.matches("input, textarea");
  // A menu or popover closes when it loses the focus.
  if (typingElsewhere || document.querySelector("[role=dialog], [role=menu]")) return;
  // On a phone, focus would raise the keyboard over the conversation.
  if (matchMedia("(hover: hover)").matches) box?.focus();
}

function Dismiss({ onClick }: { onClick: () => void }) {
  return (
    <Button size="sm" variant="ghost" onClick={onClick}>
      Dismiss
    </Button>
  );
}

function isValidJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
