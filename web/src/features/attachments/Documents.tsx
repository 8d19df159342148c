import { ChevronRight, CircleStop, Plus, RotateCw, Trash2, X } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Button, ConfirmDialog, formatBytes, IconButton, Notice } from "../../ui";
import { type AttachmentState, describe, hasNoText, isUnusable } from "./attachmentState";
import styles from "./Documents.module.css";
import { FileChip } from "./FileChip";
import { cancelExtraction, change, downloadLanguageData, erase, extractAgain, useOcrStatus } from "./requests";
import type { Attachments } from "./useAttachments";

/** Lists the conversation's files above the text box, grouped by whether requests include them. */
export function Documents({ files, agentHoldsHistory }: { files: Attachments; agentHoldsHistory: boolean }) {
  const { list, uploads, problems } = files;
  const inContext = list.filter((file) => file.in_context);
  const removed = list.filter((file) => !file.in_context);
  const awaitsReview = (file: AttachmentState) => !file.sent && file.status === "ready" && file.route !== "native";
  if (list.length + uploads.length + problems.length === 0) return null;
  return (
    <div className={styles.documents}>
      {problems.length > 0 && (
        <Notice tone="red" action={<IconButton size="sm" label="Dismiss" icon={<X />} onClick={files.dismiss} />}>
          {problems.join("\n")}
        </Notice>
      )}
      {inContext.length + uploads.length > 0 && (
        <Group name="In Context" count={inContext.length + uploads.length}>
          {inContext.map((file) => (
            <InContext key={file.id} file={file} files={files} />
          ))}
          {uploads.map(({ key, name, stop }) => (
            <FileChip key={key} name={name} status="Uploading..." tone="busy">
              <IconButton size="sm" label={`Cancel ${name}`} icon={<X />} onClick={() => stop.abort()} />
            </FileChip>
          ))}
        </Group>
      )}
      {inContext.filter(isUnusable).map((file) => (
        <Unusable key={file.id} file={file} files={files} />
      ))}
      {files.review && inContext.some(awaitsReview) && (
        <p className={styles.note}>The text is held for review. Open a file to read or correct it, then send.</p>
      )}
      {removed.length > 0 && (
        <Group name="Removed" count={removed.length}>
          {removed.map((file) => (
            <Removed key={file.id} file={file} files={files} />
          ))}
        </Group>
      )}
      {agentHoldsHistory && removed.some((file) => file.sent) && (
        <p className={styles.note}>
          This agent holds the history itself, so it still has the files that it was sent. A new chat starts without
          them.
        </p>
      )}
    </div>
  );
}

/** A collapsed group expands again when a file is added or removed. */
function Group({ name, count, children }: { name: string; count: number; children: ReactNode }) {
  const [foldedAt, setFoldedAt] = useState<number | null>(null);
  const open = foldedAt !== count;
  return (
    <section className={styles.group}>
      <h2>
        <button type="button" aria-expanded={open} onClick={() => setFoldedAt(open ? count : null)}>
          <ChevronRight />
          {name}
          {!open && ` (${count})`}
        </button>
      </h2>
      {open && (
        <ul className={styles.chips} aria-label={name}>
          {children}
        </ul>
      )}
    </section>
  );
}

type FileProps = { file: AttachmentState; files: Attachments };

function InContext({ file, files: { readOnly, report } }: FileProps) {
  const { id, name } = file;
  const extracting = file.status === "extracting";
  const tone = extracting ? "busy" : isUnusable(file) ? "failed" : undefined;
  return (
    <FileChip
      name={name}
      status={describe(file)}
      stored={file}
      leftOut={file.route === "native" ? null : file.left_out}
      tone={tone}
      editable={!readOnly && !file.sent}
    >
      {!readOnly && extracting && (
        <IconButton
          size="sm"
          label={`Cancel extracting ${name}`}
          icon={<CircleStop />}
          onClick={() => cancelExtraction(id).catch(report)}
        />
      )}
      {!readOnly && !extracting && (
        <IconButton
          size="sm"
          label={`Remove ${name}`}
          tooltip="Keep it out of later requests"
          icon={<X />}
          onClick={() => change(id, { in_context: false }).catch(report)}
        />
      )}
      {extracting && (file.pages ?? 1) > 1 && (
        <progress aria-label={`Pages of ${name}`} value={file.pages_done} max={file.pages ?? 1} />
      )}
    </FileChip>
  );
}

function Removed({ file, files: { readOnly, report } }: FileProps) {
  const [asking, setAsking] = useState(false);
  const eraseNow = () => {
    setAsking(false);
    erase(file.id).catch(report);
  };
  return (
    <FileChip name={file.name} status={describe(file)} stored={file} tone="removed">
      {!readOnly && (
        <>
          <IconButton
            size="sm"
            label={`Restore ${file.name}`}
            tooltip="Put it back in context"
            icon={<Plus />}
            onClick={() => change(file.id, { in_context: true }).catch(report)}
          />
          <IconButton
            size="sm"
            label={`Delete ${file.name}`}
            tooltip="Erase it for good"
            icon={<Trash2 />}
            onClick={() => (hasNoText(file) && !file.sent ? eraseNow() : setAsking(true))}
          />
        </>
      )}
      {asking && (
        <ConfirmDialog
          title="Erase this file for good?"
          description={`${file.name} and its text are erased, also from search and from the recorded requests.`}
          confirmLabel="Erase"
          onConfirm={eraseNow}
          onCancel={() => setAsking(false)}
        />
      )}
    </FileChip>
  );
}

function Unusable({ file, files }: FileProps) {
  const again = () => extractAgain(file.id).catch(files.report);
  const retry = !files.readOnly && file.error_kind !== "no_text" && (
    <Button size="sm" icon={<RotateCw />} onClick={again}>
      Extract again
    </Button>
  );
  return (
    <Notice tone={file.status === "failed" ? "red" : "amber"} action={retry}>
      {!file.error?.includes(file.name) && <b>{file.name} </b>}
      {file.error ?? "Extraction was cancelled."}{" "}
      {file.error_kind === "no_text"
        ? "This one does not, so remove the file, or open it and type its text."
        : "This agent takes it only as text, so nothing is sent until it is read or removed."}
      {file.error_kind === "no_language_data" && !files.readOnly && <LanguageOffer files={files} onReady={again} />}
    </Notice>
  );
}

/** Nothing is downloaded before this click. */
function LanguageOffer({ files, onReady }: { files: Attachments; onReady: () => unknown }) {
  const offer = useOcrStatus().data?.download;
  const [busy, setBusy] = useState(false);
  if (!offer) return null;

  function agree() {
    setBusy(true);
    files.dismiss();
    downloadLanguageData()
      .then(onReady, files.report)
      .finally(() => setBusy(false));
  }

  return (
    <div className={styles.offer}>
      <Button size="sm" busy={busy} title={offer.url} onClick={agree}>
        Download language data
      </Button>
      {formatBytes(offer.size)} from {new URL(offer.url).host}, once
    </div>
  );
}
