import { ChevronRight } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Schemas } from "../../../api";
import type { Step } from "../../../live";
import { formatBytes, formatTokens, plural, useRemembered } from "../../../ui";
import type { CallSummary, ModelCall } from "../queries";
import styles from "./Context.module.css";
import { Fold } from "./pieces";
import { ToolDefinitions, Transcript } from "./Transcript";

type Share = Schemas["ContextShare"];
type InCall = (show: (call: ModelCall) => ReactNode) => ReactNode;

const NAMES: Record<Share["kind"], string> = {
  system: "System prompt",
  tools: "Tool definitions",
  user: "User messages",
  assistant: "Assistant messages",
  result: "Tool results",
  file: "Files",
  other: "Other items",
};

/** What fills a request: one bar, which opens into its shares, and each of those into its largest items. */
export function Context({ step, summary, inCall }: { step: Step; summary: CallSummary; inCall: InCall }) {
  const [open, setOpen] = useRemembered("inspector.context", false);
  const shares = summary.context;
  const tokens = step.usage?.input_tokens;
  const size = formatBytes(shares.reduce((sum, share) => sum + share.size, 0));
  return (
    <section aria-label="Context" className={styles.context}>
      <button type="button" aria-expanded={open} className={styles.head} onClick={() => setOpen(!open)}>
        <ChevronRight size={12} />
        Context
        <span aria-hidden className={styles.bar}>
          {shares.map(
            ({ kind, tool, share }) =>
              !!share && <span key={`${kind} ${tool}`} data-kind={kind} style={{ flexGrow: share * 100 }} />,
          )}
        </span>
        <span className={styles.figure}>{tokens == null ? size : plural(tokens, "token")}</span>
      </button>
      {open && (
        <>
          <ul>
            {shares.map((share) => (
              <ShareRow key={`${share.kind} ${share.tool}`} share={share} inCall={inCall} />
            ))}
          </ul>
          <p className={styles.note}>{basis(summary, tokens)}</p>
        </>
      )}
    </section>
  );
}

function basis({ context, continues_at_provider }: CallSummary, tokens: number | null | undefined): string {
  const estimate = "Shares (≈) are estimates from the size of the text.";
  if (continues_at_provider) return `${estimate} The provider holds more of the context, which is not seen here.`;
  if (tokens == null) return `${estimate} The tokens of this call are unknown.`;
  if (context.some(({ kind }) => kind === "file")) return `${estimate} How many tokens the files take is unknown.`;
  return `The total is as the provider reported it. ${estimate}`;
}

function ShareRow({ share, inCall }: { share: Share; inCall: InCall }) {
  const [open, setOpen] = useState(false);
  const { kind, tool, count, size, estimated_tokens, largest } = share;
  const percent = share.share == null ? "unknown" : share.share < 0.005 ? "<1%" : `≈ ${Math.round(share.share * 100)}%`;
  return (
    <li>
      <button type="button" aria-expanded={open} className={styles.share} onClick={() => setOpen(!open)}>
        <span className={styles.swatch} data-kind={kind} />
        <span className={styles.name}>
          {tool ? `${tool} results` : NAMES[kind]} {count > 1 && <small>{count}</small>}
        </span>
        <span className={styles.figure}>{formatBytes(size)}</span>
        <span className={styles.figure}>{estimated_tokens != null && `≈ ${formatTokens(estimated_tokens)}`}</span>
        <span className={styles.figure}>{percent}</span>
      </button>
      {open && (
        <div className={styles.largest}>
          {count > largest.length && <p className={styles.note}>The {largest.length} largest:</p>}
          {largest.map(({ index, size, preview }, place) => (
            <Fold key={place} title={formatBytes(size)} note={preview}>
              {inCall(({ tools, messages }) =>
                kind === "tools" ? (
                  <ToolDefinitions tools={tools.slice(index, index + 1)} />
                ) : (
                  <Transcript label={`Message ${index + 1}`} messages={messages.slice(index, index + 1)} />
                ),
              )}
            </Fold>
          ))}
        </div>
      )}
    </li>
  );
}
