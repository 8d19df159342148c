import { useEffect, useRef } from "react";
import { looksLikeJson } from "../../api";
import { Button, cx, isEscape, jsonError } from "../../ui";
import type { Outgoing } from "./Composer";
import styles from "./Composer.module.css";
import { MessageBox } from "./MessageBox";

type Props = {
  text: string;
  disabled: boolean;
  onChange: (text: string) => void;
  onSave: (message: Outgoing) => void;
  onCancel: () => void;
};

/** Edits a message that was sent, in its place. */
export function MessageEditor({ text, disabled, onChange, onSave, onCancel }: Props) {
  const box = useRef<HTMLTextAreaElement>(null);
  const json = looksLikeJson(text);
  const invalid = json ? jsonError(text) : null;
  const blocked = disabled || !text.trim();
  const save = () => !blocked && onSave({ text, is_json: json && !invalid });

  useEffect(() => {
    box.current?.focus();
    box.current?.setSelectionRange(box.current.value.length, box.current.value.length);
  }, []);

  return (
    <div className={cx(styles.frame, styles.inPlace, json && styles.json, invalid && styles.invalid)}>
      <MessageBox
        ref={box}
        aria-label="Edited text"
        aria-invalid={!!invalid}
        value={text}
        json={json}
        onChange={(event) => onChange(event.target.value)}
        onEnter={() => !invalid && save()}
        onKeyDown={(event) => isEscape(event) && onCancel()}
      />
      {invalid && (
        <p className={styles.note} role="status">
          {invalid}
        </p>
      )}
      <div className={styles.bar}>
        <span className={styles.status}>This starts a branch. The original stays.</span>
        <Button variant="ghost" onClick={onCancel}>
          Cancel
        </Button>
        <Button variant="primary" disabled={blocked} onClick={save}>
          {invalid ? "Run as plain text" : "Run"}
        </Button>
      </div>
    </div>
  );
}
