import { CopyButton } from "../../../ui";
import styles from "./Setup.module.css";

export const RUN_LINE = "greenroom run -- python agent.py";

export function CopyLine({ text, label }: { text: string; label: string }) {
  return (
    <div className={styles.line}>
      <code>{text}</code>
      <CopyButton label={label} text={text} />
    </div>
  );
}
