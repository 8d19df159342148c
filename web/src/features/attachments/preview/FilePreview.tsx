import { Download } from "lucide-react";
import { lazy, useState } from "react";
import {
  Button,
  cx,
  Dialog,
  download,
  ErrorBoundary,
  Failure,
  formatBytes,
  plural,
  Skeleton,
  Textarea,
} from "../../../ui";
import { type Attachment, change, contentUrl, previewUrl, useAttachment } from "../requests";
import styles from "./FilePreview.module.css";

const PdfPages = lazy(() => import("./PdfPages"));

type Props = { id: string; name: string; editable: boolean; onClose: () => void };

export default function FilePreview({ id, name, editable, onClose }: Props) {
  const { data: file, error } = useAttachment(id);
  const [edited, setEdited] = useState<string | null>(null);
  const [problem, setProblem] = useState<unknown>(null);
  const hasPicture = file?.kind === "image" || file?.kind === "pdf";
  const footer = file && !error && (
    <>
      <Button icon={<Download />} onClick={() => download(contentUrl(id))}>
        Download
      </Button>
      {editable && (
        <Button
          variant="primary"
          disabled={!edited?.trim()}
          onClick={() => change(id, { text: edited }).then(onClose, setProblem)}
        >
          Save text
        </Button>
      )}
    </>
  );
  return (
    <Dialog size="lg" title={name} description={file && facts(file)} footer={footer} onOpenChange={onClose}>
      {error ? (
        <Failure error={error} />
      ) : !file ? (
        <Skeleton label="Loading the file" />
      ) : (
        <div className={cx(styles.preview, hasPicture && styles.beside)}>
          {file.kind === "image" && <img src={previewUrl(id)} alt={name} />}
          {file.kind === "pdf" && (
            <ErrorBoundary loading={<img src={previewUrl(id)} alt="First page" />}>
              <PdfPages id={id} />
            </ErrorBoundary>
          )}
          <Textarea
            mono
            aria-label="Extracted text"
            placeholder={file.status === "extracting" ? "Extracting..." : (file.error ?? "No text was extracted.")}
            readOnly={!editable || file.status === "extracting"}
            value={edited ?? file.text ?? ""}
            onChange={(event) => setEdited(event.target.value)}
          />
        </div>
      )}
      {problem !== null && <Failure error={problem} />}
    </Dialog>
  );
}

function facts({ media_type, size, pages, used_ocr, kind, left_out }: Attachment): string {
  const type = media_type.startsWith("application/vnd.") ? kind.toUpperCase() : media_type;
  const all = [
    type,
    formatBytes(size),
    kind === "pdf" && plural(pages ?? 1, "page"),
    used_ocr && "read by OCR",
    left_out && `left out: ${left_out}`,
  ];
  return all.filter(Boolean).join(" · ");
}
