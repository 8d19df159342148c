import { replaceEqualDeep } from "@tanstack/react-query";
import { ArrowDown } from "lucide-react";
import { memo, type ReactNode, useEffect, useRef, useState } from "react";
import { branchThrough, refreshConversation, type Turn, useConversation } from "../../live";
import { Button, cx, ErrorBoundary, Failure, Skeleton } from "../../ui";
import styles from "./Chat.module.css";
import { branchPoints } from "./forks";
import { UserMessage } from "./message/UserMessage";
import { Reply } from "./reply/Reply";
import { TurnActionsProvider } from "./TurnActionsProvider";
import { useAutoScroll } from "./useAutoScroll";
import { useScrollToTurn } from "./useScrollToTurn";

// A long conversation first renders its last turns. The rest follow in small batches, so that typing stays responsive.
const TURNS_AT_FIRST = 8;
const TURNS_AT_ONCE = 3;

type Props = {
  conversationId: string;
  /** This is shown above the first turn. */
  top?: ReactNode;
  /** This is shown while there are no turns. */
  empty?: ReactNode;
};

export function ConversationLog(props: Props) {
  return (
    <TurnActionsProvider key={props.conversationId} conversationId={props.conversationId}>
      <Log {...props} />
    </TurnActionsProvider>
  );
}

function Log({ conversationId, top, empty }: Props) {
  const { status, error, turns, shownId } = useConversation(conversationId);
  const branch = branchThrough(turns, shownId);
  const { scroller, content, away, toBottom, reveal } = useAutoScroll();
  const undrawn = useUndrawn(status === "ready" ? branch.length : null);
  const points = useRef<Record<string, string[]>>({});
  points.current = replaceEqualDeep(points.current, branchPoints(turns));

  const runningId = branch.at(-1)?.status === "running" ? branch.at(-1)?.id : null;
  useEffect(() => {
    if (runningId) toBottom();
  }, [runningId, toBottom]);

  const foundId = useScrollToTurn(conversationId, undrawn === 0 ? branch : [], content, reveal);

  return (
    <div className={styles.frame}>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it */}
      <div ref={scroller} className={styles.scroller} role="log" aria-label="Conversation" tabIndex={0}>
        <div ref={content} className={styles.column} aria-busy={undrawn !== 0}>
          {top}
          {status === "loading" && <Skeleton label="Loading the conversation" />}
          {status === "failed" && <Failure error={error} onRetry={() => refreshConversation(conversationId)} />}
          {status === "not_found" && <Failure error="This conversation was deleted, or is no longer shared." />}
          {status === "ready" && branch.length === 0 && empty}
          {undrawn !== null &&
            branch
              .slice(undrawn)
              .map((turn, place, shown) => (
                <TurnView
                  key={turn.id}
                  turn={turn}
                  siblings={points.current[turn.id]}
                  isLast={turn === branch.at(-1)}
                  passedOver={turn !== branch.at(-1) && !shown[place + 1]?.input.answers?.length}
                  isFound={turn.id === foundId}
                />
              ))}
        </div>
      </div>
      {away && (
        <Button className={styles.down} icon={<ArrowDown />} onClick={toBottom}>
          Jump to latest
        </Button>
      )}
    </div>
  );
}

/** How many of the oldest turns are not drawn yet; null until the conversation is there. */
function useUndrawn(count: number | null): number | null {
  const [undrawn, setUndrawn] = useState<number | null>(null);
  if (undrawn === null && count !== null) setUndrawn(Math.max(count - TURNS_AT_FIRST, 0));
  useEffect(() => {
    if (!undrawn) return;
    const timer = setTimeout(() => setUndrawn(Math.max(undrawn - TURNS_AT_ONCE, 0)));
    return () => clearTimeout(timer);
  }, [undrawn]);
  return undrawn && count !== null ? Math.min(undrawn, Math.max(count - 1, 0)) : undrawn;
}

type TurnProps = { turn: Turn; siblings: string[] | undefined; isLast: boolean; passedOver: boolean; isFound: boolean };

const TurnView = memo(function TurnView({ turn, siblings, isLast, passedOver, isFound }: TurnProps) {
  return (
    <article className={cx(styles.turn, isFound && styles.found)} data-turn={turn.id} data-status={turn.status}>
      <UserMessage turn={turn} siblings={siblings} />
      <ErrorBoundary>
        <Reply turn={turn} isLast={isLast} passedOver={passedOver} />
      </ErrorBoundary>
    </article>
  );
});
