import { ArrowDown, ArrowUp, ChevronDown, ChevronRight } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { readJson } from "../../../api";
import type { Turn } from "../../../live";
import {
  Badge,
  Button,
  CopyButton,
  Empty,
  Failure,
  formatDuration,
  JsonView,
  Notice,
  plural,
  Skeleton,
} from "../../../ui";
import { Facts, Fetched, Fold, LongText } from "../details/pieces";
import { type Exchange, type Frame, useExchanges, useFrames, useWireBody } from "../queries";
import { curlOf, variablesOf } from "./curl";
import styles from "./Wire.module.css";

const FRAMES_AT_ONCE = 200;
const EXCHANGES_AT_ONCE = 100;
/** This prefix is the same in every frame and would fill half a row, so only an opened frame shows it. */
const ENVELOPE = /^\{"jsonrpc":"2\.0",/;

type Props = { turnId: string; exchange: Exchange };

export function Wire({ turn }: { turn: Turn }) {
  const wire = useExchanges(turn);
  if (wire.status === "pending") return <Skeleton label="Loading the wire log" />;
  if (wire.status === "error") return <Failure error={wire.error} onRetry={wire.refetch} />;
  if (wire.data.length === 0) {
    const running = turn.status === "running";
    return <Empty>{running ? "Nothing has been sent yet." : "No request was recorded for this turn."}</Empty>;
  }
  return <Exchanges turnId={turn.id} exchanges={wire.data} />;
}

/** A long log starts near its end. Later requests join it closed, so that following a turn fetches no bodies. */
function Exchanges({ turnId, exchanges }: { turnId: string; exchanges: Exchange[] }) {
  const [mainId] = useState(() => (exchanges.findLast(({ method }) => method !== "GET") ?? exchanges.at(-1))?.id);
  const [skipped, setSkipped] = useState(Math.max(exchanges.length - EXCHANGES_AT_ONCE, 0));
  return (
    <ol aria-label="Requests" className={styles.wire}>
      {skipped > 0 && (
        <li>
          <Button variant="ghost" onClick={() => setSkipped(Math.max(skipped - 5 * EXCHANGES_AT_ONCE, 0))}>
            Show earlier ({plural(skipped, "request")})
          </Button>
        </li>
      )}
      {exchanges.slice(skipped).map((exchange) => (
        <ExchangeView key={exchange.id} turnId={turnId} exchange={exchange} startsOpen={exchange.id === mainId} />
      ))}
    </ol>
  );
}

function ExchangeView({ turnId, exchange, startsOpen }: Props & { startsOpen: boolean }) {
  const [open, setOpen] = useState(startsOpen);
  const item = useRef<HTMLLIElement>(null);
  useEffect(() => {
    if (startsOpen) item.current?.scrollIntoView({ block: "nearest" });
  }, [startsOpen]);
  const { method, url, status, error, duration_ms } = exchange;
  const isMcp = method === "MCP";
  const Chevron = open ? ChevronDown : ChevronRight;
  return (
    <li ref={item} className={styles.exchange}>
      <button type="button" aria-expanded={open} className={styles.summary} onClick={() => setOpen(!open)}>
        <Chevron size={12} />
        <code>
          <b>{method}</b> {isMcp ? url : url.replace(/^\w+:\/\/[^/?]*/, "") || "/"}
        </code>
        <Badge tone={error || (status ?? 0) >= 400 ? "red" : status || isMcp ? "neutral" : "amber"}>
          {status ?? (error ? "failed" : isMcp ? plural(exchange.frame_count, "frame") : "waiting")}
        </Badge>
        <span className={styles.time}>{duration_ms == null ? "open" : formatDuration(duration_ms)}</span>
      </button>
      {open && <ExchangeBody turnId={turnId} exchange={exchange} />}
    </li>
  );
}

function ExchangeBody({ turnId, exchange }: Props) {
  const { url, request_headers, response_headers, headers_ms, frame_count, error } = exchange;
  const body = useWireBody(turnId, exchange);
  const request = { ...exchange, request_body: body.data ?? null };
  const variables = variablesOf(request);
  const isHttp = exchange.method !== "WS" && exchange.method !== "MCP";
  return (
    <div className={styles.body}>
      <div className={styles.address}>
        <code>{url}</code>
        {isHttp && body.isSuccess && (
          <CopyButton showLabel variant="secondary" label="Copy as curl" text={() => curlOf(request)} />
        )}
      </div>
      {isHttp && variables.length > 0 && (
        <p className={styles.note}>Secrets are copied as variables. Set {variables.join(", ")} in your shell first.</p>
      )}
      {error && <Notice tone="red">{error}</Notice>}
      {request_headers.length > 0 && (
        <Fold title={`Request headers (${request_headers.length})`}>
          <Facts mono facts={request_headers} />
        </Fold>
      )}
      {exchange.body_chars > 0 && (
        <Fold open title="Request body">
          <Fetched query={body}>{(text) => <Payload key={text?.length} text={text ?? ""} />}</Fetched>
        </Fold>
      )}
      {headers_ms !== null && (
        <Fold title={`Response headers (${response_headers.length})`} note={`after ${formatDuration(headers_ms)}`}>
          <Facts mono facts={response_headers} />
        </Fold>
      )}
      {frame_count > 0 && (
        <Fold open title={`Frames (${frame_count})`}>
          <Frames turnId={turnId} exchange={exchange} />
        </Fold>
      )}
    </div>
  );
}

function Frames(props: Props) {
  const [shown, setShown] = useState(FRAMES_AT_ONCE);
  const left = props.exchange.frame_count - shown;
  return (
    <Fetched query={useFrames(props.turnId, props.exchange, shown)}>
      {(frames) => (
        <>
          <ol>
            {frames.map((frame, index) => (
              <FrameRow key={index} {...props} frame={frame} index={index} />
            ))}
          </ol>
          {left > 0 && (
            <Button size="sm" variant="ghost" onClick={() => setShown(shown * 5)}>
              Show more frames ({left} left)
            </Button>
          )}
        </>
      )}
    </Fetched>
  );
}

function FrameRow({ frame, ...props }: Props & { frame: Frame; index: number }) {
  const [open, setOpen] = useState(false);
  const Arrow = frame.direction === "sent" ? ArrowUp : ArrowDown;
  return (
    <li>
      <button type="button" aria-expanded={open} className={styles.frame} onClick={() => setOpen(!open)}>
        <Arrow size={12} role="img" aria-label={frame.direction} />
        <code>{frame.data.replace(ENVELOPE, "{")}</code>
        <span className={styles.time}>{formatDuration(frame.at_ms - props.exchange.at_ms)}</span>
      </button>
      {open && (
        <div className={styles.opened}>
          <WholeFrame {...props} />
        </div>
      )}
    </li>
  );
}

function WholeFrame({ turnId, exchange, index }: Props & { index: number }) {
  return <Fetched query={useWireBody(turnId, exchange, index)}>{(text) => <Payload text={text ?? ""} />}</Fetched>;
}

function Payload({ text }: { text: string }) {
  const [reading] = useState(() => readJson(text));
  return reading.ok ? <JsonView value={reading.value} openDepth={3} /> : <LongText mono text={text} />;
}
