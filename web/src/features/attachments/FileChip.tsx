import { FileText } from "lucide-react";
import { lazy, type ReactNode, useState } from "react";
import type { Turn } from "../../live";
import { cx, ErrorBoundary } from "../../ui";
import { describeSent } from "./attachmentState";
import styles from "./Documents.module.css";
import { previewUrl } from "./requests";

const FilePreview = lazy(() => import("./preview/FilePreview"));

type Props = {
  name: string;
  status: string;
  /** This is missing while the file uploads. */
  stored?: { id: string; media_type: string };
  /** What the file holds and its text lacks. */
  leftOut?: string | null;
  tone?: "busy" | "failed" | "removed";
  /** Its text may still be corrected. */
  editable?: boolean;
  children?: ReactNode;
};

export function FileChip({ name, status, stored, leftOut, tone, editable = false, children }: Props) {
  const [open, setOpen] = useState(false);
  const [noPicture, setNoPicture] = useState(false);
  const hasPicture = stored && !noPicture && /^image\/(?!svg)|^application\/pdf/.test(stored.media_type);
  return (
    <li className={cx(styles.chip, tone && styles[tone])}>
      <button type="button" className={styles.file} title={name} disabled={!stored} onClick={() => setOpen(true)}>
        {hasPicture ? (
          <img src={previewUrl(stored.id)} alt="" loading="lazy" onError={() => setNoPicture(true)} />
        ) : (
          <FileText />
        )}
        <span className={styles.name}>{name}</span>
        <span className={styles.status} aria-live="polite">
          {status}
        </span>
        {leftOut && <span className={styles.leftOut}>Left out: {leftOut}</span>}
      </button>
      {children}
      {open && stored && (
        <ErrorBoundary>
          <FilePreview id={stored.id} name={name} editable={editable} onClose={() => setOpen(false)} />
        </ErrorBoundary>
      )}
    </li>
  );
}

export function SentFiles({ files }: { files: NonNullable<Turn["input"]["files"]> }) {
  return (
    <ul className={cx(styles.chips, styles.sent)} aria-label="Files">
      {files.map((file) => (
        <FileChip key={file.id} name={file.name} status={describeSent(file.sent_as)} stored={file} />
      ))}
    </ul>
  );
}
