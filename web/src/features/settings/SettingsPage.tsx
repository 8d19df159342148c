import {
  Badge,
  Button,
  Failure,
  formatBytes,
  Panes,
  Segmented,
  Skeleton,
  setTheme,
  type Theme,
  useTheme,
} from "../../ui";
import { SettingRow } from "./SettingRow";
import styles from "./Settings.module.css";
import { useOcr, useSettings } from "./useSettings";

const THEMES: { value: Theme; label: string }[] = [
  { value: "system", label: "System" },
  { value: "light", label: "Light" },
  { value: "dark", label: "Dark" },
];

export default function SettingsPage() {
  const { data, error, isPending, refetch } = useSettings();
  const theme = useTheme();
  const groups = [...new Set(data?.fields.map((field) => field.group))];
  return (
    <Panes>
      {/* With every field read-only, the keyboard must still scroll it. */}
      <div className={styles.scroller} tabIndex={data?.editable ? undefined : 0}>
        <div className={styles.page}>
          <h1>Settings</h1>
          {data && (
            <p>
              {data.editable
                ? `Changes apply at once, and are saved in ${data.file}.`
                : "On a team server, the operator sets these in its greenroom.yaml."}
            </p>
          )}
          <h2>Appearance</h2>
          <div className={styles.beside}>
            <div>
              Theme <p>Remembered by this browser.</p>
            </div>
            <Segmented label="Theme" value={theme} onChange={setTheme} options={THEMES} />
          </div>
          {isPending && <Skeleton label="Loading settings" rows={6} />}
          {error && <Failure error={error} onRetry={refetch} />}
          {groups.map((group) => (
            <section key={group}>
              <h2>{group}</h2>
              {data?.fields
                .filter((field) => field.group === group)
                .map((field) => (
                  <SettingRow key={field.key} field={field} editable={data.editable} />
                ))}
              {group === "Files" && <OcrRow />}
            </section>
          ))}
        </div>
      </div>
    </Panes>
  );
}

function OcrRow() {
  const { status, download } = useOcr();
  if (!status.data) return status.error && <Failure error={status.error} onRetry={status.refetch} />;
  const { ready, problem, download: offer } = status.data;
  return (
    <>
      <div className={styles.beside}>
        <div>
          OCR
          <p>{problem ?? "Reads text from images and scanned PDFs."}</p>
          {offer && <p>The download comes from {offer.url}</p>}
        </div>
        {offer ? (
          <Button busy={download.isPending} onClick={() => download.mutate()}>
            Download English ({formatBytes(offer.size)})
          </Button>
        ) : (
          <Badge tone={ready ? "accent" : "amber"}>{ready ? "Ready" : "Not ready"}</Badge>
        )}
      </div>
      {download.error && <Failure error={download.error} />}
    </>
  );
}
