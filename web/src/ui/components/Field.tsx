import { type ComponentProps, createContext, type ReactNode, use, useId } from "react";
import { readJson } from "../../api";
import { cx } from "../browser";
import styles from "./Field.module.css";

const Control = createContext<{ id?: string; "aria-describedby"?: string; "aria-invalid"?: boolean }>({});

type FieldProps = { label: ReactNode; hint?: ReactNode; error?: ReactNode; className?: string; children: ReactNode };

/** Labels and describes the one Input, Select or Textarea inside it. */
export function Field({ label, hint, error, className, children }: FieldProps) {
  const id = useId();
  const note = error || hint;
  return (
    <div className={cx(styles.field, className)}>
      <label htmlFor={id}>{label}</label>
      <Control value={{ id, "aria-describedby": note ? `${id}-note` : undefined, "aria-invalid": !!error }}>
        {children}
      </Control>
      {note && (
        <p id={`${id}-note`} className={error ? styles.error : styles.hint} aria-live="polite">
          {note}
        </p>
      )}
    </div>
  );
}

type Mono = { mono?: boolean };

function useControl(mono: boolean | undefined, className: string | undefined) {
  const machineText = mono && { spellCheck: false, autoCapitalize: "off", autoComplete: "off" };
  return { ...use(Control), ...machineText, className: cx(styles.control, mono && styles.mono, className) };
}

export function Input({ mono, className, ...rest }: ComponentProps<"input"> & Mono) {
  return <input {...useControl(mono, className)} {...rest} />;
}

export function Textarea({ mono, className, ...rest }: ComponentProps<"textarea"> & Mono) {
  return <textarea rows={3} {...useControl(mono, className)} {...rest} />;
}

export function Select({ className, ...rest }: ComponentProps<"select">) {
  return <select {...useControl(false, className)} {...rest} />;
}

type SwitchProps = {
  label: ReactNode;
  hint?: ReactNode;
  checked: boolean;
  disabled?: boolean;
  onChange: (on: boolean) => void;
};

export function Switch({ label, hint, checked, disabled, onChange }: SwitchProps) {
  const id = useId();
  return (
    <div className={styles.switchRow}>
      <label htmlFor={id}>{label}</label>
      <button
        type="button"
        role="switch"
        id={id}
        aria-checked={checked}
        aria-describedby={hint ? `${id}-hint` : undefined}
        disabled={disabled}
        className={styles.switch}
        onClick={() => onChange(!checked)}
      />
      {hint && (
        <p id={`${id}-hint`} className={styles.hint}>
          {hint}
        </p>
      )}
    </div>
  );
}

/** What is wrong with the text, or null. Blank text passes: it stands for "not set". */
export function jsonError(text: string, expect: "object" | "any" = "any"): string | null {
  if (!text.trim()) return null;
  const reading = readJson(text);
  if (!reading.ok) {
    const { message, line, column } = reading.problem;
    return `Invalid JSON format at line ${line}, column ${column}: ${message}.`;
  }
  return expect === "object" && !text.trimStart().startsWith("{") ? "It must be a JSON object, in { }." : null;
}

type JsonFieldProps = Pick<FieldProps, "label" | "hint"> &
  Pick<ComponentProps<"textarea">, "rows" | "placeholder" | "disabled"> & {
    value: string;
    onChange: (text: string) => void;
    expect?: "object" | "any";
  };

export function JsonField({ label, hint, value, onChange, expect, ...rest }: JsonFieldProps) {
  return (
    <Field label={label} hint={hint} error={jsonError(value, expect)}>
      <Textarea mono rows={5} value={value} onChange={(event) => onChange(event.target.value)} {...rest} />
    </Field>
  );
}

/** The options of a Select whose value is an id. */
export function NamedOptions({ items }: { items: readonly { id: string; name: string }[] }) {
  return items.map(({ id, name }) => (
    <option key={id} value={id}>
      {name}
    </option>
  ));
}
