import { X } from "lucide-react";
import { create } from "zustand";
import { formatBytes, IconButton, randomId, toastFailure } from "../../ui";
import styles from "./Documents.module.css";
import { FileChip } from "./FileChip";
import { pasteHandler } from "./pasteHandler";
import { useFileSettings, whyNoUploads } from "./requests";

type Held = { key: string; file: File }[];

// They outlive the view, as its draft does.
const useHeld = create<Held>(() => []);
const setHeld = (held: Held) => useHeld.setState(held, true);

/** Keeps files in the browser until their message is sent, because it goes to several conversations. */
export function useHeldFiles() {
  const held = useHeld();
  const whyOff = whyNoUploads(useFileSettings());

  async function add(files: File[]) {
    if (whyOff) toastFailure(whyOff);
    else setHeld([...useHeld.getState(), ...files.map((file) => ({ key: randomId(), file }))]);
  }

  return { held, setHeld, whyOff, report: toastFailure, add, onPaste: pasteHandler(add) };
}

export function HeldFiles({ files: { held, setHeld } }: { files: ReturnType<typeof useHeldFiles> }) {
  if (held.length === 0) return null;
  return (
    <div className={styles.documents}>
      <ul className={styles.chips} aria-label="Files to send">
        {held.map(({ key, file }) => (
          <FileChip key={key} name={file.name} status={formatBytes(file.size)}>
            <IconButton
              size="sm"
              label={`Remove ${file.name}`}
              icon={<X />}
              onClick={() => setHeld(held.filter((other) => other.key !== key))}
            />
          </FileChip>
        ))}
      </ul>
    </div>
  );
}
