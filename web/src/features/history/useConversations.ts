import { keepPreviousData, useInfiniteQuery } from "@tanstack/react-query";
import { create } from "zustand";
import { ApiError, api, apiUrl, conversationPath, type Page, queryClient, type Schemas } from "../../api";
import { changeConversation } from "../../live";
import { useSession } from "../../session";
import { download, errorMessage, forgetConversation, toast, toastFailure } from "../../ui";
import { type Filters, since } from "./filters";

export type Entry = Schemas["HistoryEntry"];

const POLL_MS = 3000;
const PAGE_SIZE = 30;

/** These conversations are hidden as deleted. The server is told only after the time for Undo has passed. */
const useDiscarded = create<string[]>(() => []);

export function useConversations(query: string, filters: Filters) {
  const discarded = useDiscarded();
  const found = useInfiniteQuery({
    queryKey: ["history", query, filters],
    queryFn: ({ pageParam: cursor, signal }) => {
      const narrowing = {
        q: query,
        since: since(filters.time),
        agent_id: filters.agentId,
        failed: filters.failed || null,
      };
      return api.get<Page<Entry>>("/conversations", {
        query: { ...narrowing, empty: false, limit: PAGE_SIZE, cursor },
        signal,
      });
    },
    // A coding assistant holds its conversations in another process. A search is too costly to repeat.
    refetchInterval: !query && POLL_MS,
    initialPageParam: null as string | null,
    getNextPageParam: (page) => page.next_cursor,
    placeholderData: keepPreviousData,
    staleTime: 0,
  });
  return {
    found,
    entries: found.data?.pages.flatMap((page) => page.items).filter(({ id }) => !discarded.includes(id)),
  };
}

export function refreshHistory(): Promise<void> {
  return queryClient.invalidateQueries({ queryKey: ["history"] });
}

/** The conversation's earlier files are set aside first, so that none is sent again without being chosen. */
export async function resumeConversation(id: string, turnId?: string): Promise<void> {
  const session = useSession.getState();
  const isOpen = session.conversationId === id;
  // A failure is ignored here, because opening reports its own, and a viewer may read without being allowed to change.
  if (!isOpen) await api.post(`${conversationPath(id)}/resume`).catch(() => {});
  session.openConversation(id, turnId);
}

export function renameConversation(id: string, title: string): Promise<void> {
  return changeConversation(id, { title }).then(refreshHistory);
}

export function discardConversation(id: string): void {
  const session = useSession.getState();
  const wasOpen = session.conversationId === id;
  const restore = () => useDiscarded.setState((ids) => ids.filter((other) => other !== id), true);
  useDiscarded.setState((ids) => [...ids, id], true);
  if (wasOpen) session.newChat();
  toast("Conversation deleted", {
    undo() {
      restore();
      if (wasOpen) session.openConversation(id);
    },
    async onExpire() {
      try {
        await api.delete(conversationPath(id));
        forgetConversation(id);
      } catch (error) {
        if (!(error instanceof ApiError && error.status === 404)) toast(`It was not deleted. ${errorMessage(error)}`);
      }
      await refreshHistory();
      restore();
    },
  });
}

export function exportConversation(id: string, format: "markdown" | "json"): void {
  download(apiUrl(`${conversationPath(id)}/export`, { format }));
}

export function importConversation(): void {
  const picker = Object.assign(document.createElement("input"), { type: "file", accept: ".json,application/json" });
  picker.onchange = async () => {
    const body = new FormData();
    body.set("file", picker.files?.[0] ?? "");
    try {
      const { id } = await api.post<Schemas["ConversationRecord"]>("/conversations/import", body);
      useSession.getState().openConversation(id);
      await refreshHistory();
    } catch (error) {
      toastFailure(error);
    }
  };
  picker.click();
}
