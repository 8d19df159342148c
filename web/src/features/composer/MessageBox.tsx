import { type ComponentProps, type RefObject, useLayoutEffect } from "react";
import { cx, isEnter, languageOf } from "../../ui";
import styles from "./Composer.module.css";

type Props = Omit<ComponentProps<"textarea">, "ref"> & {
  ref: RefObject<HTMLTextAreaElement | null>;
  value: string;
  json: boolean;
  onEnter: () => void;
};

/** Grows with its text. Enter acts, and Shift+Enter breaks the line. */
export function MessageBox({ ref, value, json, onEnter, onKeyDown, ...rest }: Props) {
  useLayoutEffect(() => {
    const box = ref.current;
    if (!box || CSS.supports("field-sizing", "content")) return;
    box.style.height = "";
    if (value) box.style.height = `${box.scrollHeight}px`;
  }, [ref, value]);

  return (
    <textarea
      ref={ref}
      rows={1}
      dir="auto"
      lang={languageOf(value, { onlyIfSure: true })}
      value={value}
      spellCheck={!json}
      className={cx(styles.box, json && styles.mono)}
      onKeyDown={(event) => {
        if (!isEnter(event) || event.shiftKey) return onKeyDown?.(event);
        event.preventDefault();
        onEnter();
      }}
      {...rest}
    />
  );
}
