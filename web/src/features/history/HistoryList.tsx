import { useEffect, useRef } from "react";
import { Button, Empty, Failure, Skeleton } from "../../ui";
import { ConversationRow } from "./ConversationRow";
import { type Filters, isFiltered, periodOf } from "./filters";
import styles from "./History.module.css";
import { type Entry, useConversations } from "./useConversations";

type Props = { query: string; filters: Filters; onOpen: () => void; onClear: () => void };

export function HistoryList({ query, filters, onOpen, onClear }: Props) {
  const { found, entries } = useConversations(query, filters);
  const periods = new Map<string, Entry[]>();
  for (const entry of entries ?? []) {
    const period = periodOf(entry.updated_at);
    periods.set(period, [...(periods.get(period) ?? []), entry]);
  }
  return (
    <nav aria-label="Past conversations" className={styles.list}>
      {found.isPending && <Skeleton label="Loading history" />}
      {entries?.length === 0 && !found.hasNextPage && <Nothing query={query} filters={filters} onClear={onClear} />}
      {[...periods].map(([period, rows]) => (
        <section key={period}>
          <h2>{period}</h2>
          <ul>
            {rows.map((entry) => (
              <ConversationRow key={entry.id} entry={entry} onOpen={onOpen} />
            ))}
          </ul>
        </section>
      ))}
      {found.isError && (!entries || found.isFetchNextPageError) && (
        <Failure error={found.error} onRetry={found.refetch} />
      )}
      {found.hasNextPage && !found.isError && <More idle={!found.isFetching} onReached={found.fetchNextPage} />}
    </nav>
  );
}

function Nothing({ query, filters, onClear }: Omit<Props, "onOpen">) {
  const filtered = isFiltered(filters);
  if (!query && !filtered) return <Empty>No conversations yet.</Empty>;
  return (
    <Empty action={<Button onClick={onClear}>{filtered ? "Clear filters" : "Clear search"}</Button>}>
      {query ? `Nothing matches "${query}".` : "Nothing matches these filters."}
    </Empty>
  );
}

function More({ idle, onReached }: { idle: boolean; onReached: () => unknown }) {
  const end = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (!idle || !end.current) return;
    const observer = new IntersectionObserver((changes) => changes.at(-1)?.isIntersecting && onReached(), {
      root: end.current.parentElement,
      rootMargin: "200px",
    });
    observer.observe(end.current);
    return () => observer.disconnect();
  }, [idle, onReached]);
  return (
    <div ref={end}>
      <Skeleton label="Loading older conversations" />
    </div>
  );
}
