import { useState } from "react";
import { AccountNotices } from "../features/team";
import { useProject } from "../session";
import { Button, errorMessage, Notice } from "../ui";
import styles from "./App.module.css";

export function Banners() {
  const { data, error } = useProject();
  const [dismissed, setDismissed] = useState<string[]>([]);
  if (error) {
    return (
      <Notice tone="red" className={styles.banner}>
        {errorMessage(error)}
      </Notice>
    );
  }
  return (
    <>
      <AccountNotices className={styles.banner} />
      {data?.config_error && (
        <Notice tone="amber" className={styles.banner}>
          <code>{data.config_error}</code>{" "}
          {data.has_last_good
            ? "The last good version stays in use until this is fixed."
            : "Nothing in this file is in use until this is fixed."}
        </Notice>
      )}
      {data?.notices
        ?.filter((notice) => !dismissed.includes(notice))
        .map((notice) => (
          <Notice
            key={notice}
            tone="amber"
            className={styles.banner}
            action={
              <Button size="sm" onClick={() => setDismissed([...dismissed, notice])}>
                Dismiss
              </Button>
            }
          >
            {notice}
          </Notice>
        ))}
    </>
  );
}
