// Keeps the watched conversations in step with the server.

import { ApiError, api, conversationPath, type Schemas } from "../api";
import { rememberedBranch } from "./branches";
import { fold } from "./fold";
import { hasGap, withDifferences, withFetched, withTurn } from "./merge";
import { LiveSocket } from "./socket";
import { change, current, forget } from "./store";
import type { Notice, NumberedEvent, ServerMessage, Turn } from "./types";

// The delay lets a view that only remounts keep its subscription.
const UNSUBSCRIBE_DELAY_MS = 2000;

interface Watch {
  watchers: number;
  leaving?: ReturnType<typeof setTimeout>;
  /** Until then, what arrives may be left over from an earlier subscription. */
  isSubscribed?: boolean;
  /** The last copy of a turn with its traced steps, which the next one is written against. */
  traced?: Turn;
}

const watches = new Map<string, Watch>();
export const noticeListeners = new Set<(notice: Notice) => void>();
export const activityListeners = new Set<(turn: Turn) => void>();
export const socket = new LiveSocket(receive, () => {
  for (const id of watches.keys()) void refreshConversation(id);
});

/** Returns the function that ends the watch. */
export function watch(id: string): () => void {
  const known = watches.get(id);
  const entry = known ?? { watchers: 0 };
  clearTimeout(entry.leaving);
  entry.watchers += 1;
  if (!known || current(id)?.status === "not_found") {
    watches.set(id, entry);
    change(id, { status: "loading", shownId: rememberedBranch(id) });
    socket.subscribe(id);
    void refreshConversation(id);
  }
  return () => {
    entry.watchers -= 1;
    if (entry.watchers === 0) entry.leaving = setTimeout(() => leave(id), UNSUBSCRIBE_DELAY_MS);
  };
}

function leave(id: string): void {
  watches.delete(id);
  socket.unsubscribe(id);
  forget(id);
}

/** Fetches the conversation again, for changes that no event reports. */
export async function refreshConversation(id: string, mendGaps = true): Promise<void> {
  try {
    const path = `${conversationPath(id)}?brief=true`;
    const { turns: fetched, ...record } = await api.get<Schemas["Conversation"]>(path);
    const known = current(id);
    if (!known) return;
    const turns = withFetched(known.turns, fetched);
    if (known.status === "not_found") socket.subscribe(id);
    change(id, { status: "ready", record, turns, error: null });
    if (mendGaps && hasGap(turns)) await refreshConversation(id, false);
  } catch (error) {
    if (!current(id)) return;
    if (error instanceof ApiError && error.status === 404) change(id, GONE);
    else if (current(id)?.status !== "ready") change(id, { status: "failed", error: error as Error });
  }
}

const GONE = { status: "not_found" as const, record: null, turns: [] };

export function receiveTurn(turn: Turn): void {
  const id = turn.conversation_id;
  const known = current(id);
  if (!known) return;
  const turns = withTurn(known.turns, turn);
  change(id, { turns });
  if (known.status === "ready" && hasGap(turns)) void refreshConversation(id, false);
  announce(known.turns, turns, turn.id);
}

function receiveEvents(id: string, turnId: string, events: NumberedEvent[]): void {
  const before = current(id)?.turns ?? [];
  const turns = before.map((turn) => (turn.id === turnId && turn.status === "running" ? fold(turn, events) : turn));
  change(id, { turns });
  announce(before, turns, turnId);
}

function announce(before: Turn[], after: Turn[], turnId: string): void {
  const [old, turn] = [before, after].map((turns) => turns.findLast(({ id }) => id === turnId));
  if (turn && turn.status !== old?.status) for (const listener of activityListeners) listener(turn);
}

function receive(message: ServerMessage): void {
  const id = message.conversation_id;
  const entry = watches.get(id);
  if (!entry) return;
  if (message.type === "subscribed") entry.isSubscribed = true;
  if (message.type === "events") receiveEvents(id, message.turn_id, message.events);
  else if (message.type === "turn") receiveTurn(message.turn);
  else if (message.type === "not_found") change(id, GONE);
  else if (message.type === "notice") for (const listener of noticeListeners) listener(message);
  else if (message.type === "traced" && entry.isSubscribed) {
    entry.traced = withDifferences(entry.traced, message.fields);
    receiveTurn(entry.traced);
  }
}
