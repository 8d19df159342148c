import { api, conversationPath, type Schemas } from "../api";
import { branchThrough, rememberBranch } from "./branches";
import { change, current, draw } from "./store";
import { receiveTurn } from "./sync";
import type { ConversationRecord, NewTurn, Rerun, Turn } from "./types";

// Settings are saved on blur, just before the click that sends, so a turn waits for them to be saved.
let changesSaved: Promise<unknown> = Promise.resolve();

/** Without `parent_id` it continues the shown branch. Resolves to the running turn; a refusal throws ApiError. */
export async function sendTurn(conversationId: string, message: NewTurn): Promise<Turn> {
  await changesSaved;
  const known = current(conversationId);
  const shownEnd = known?.status === "ready" ? branchThrough(known.turns, known.shownId).at(-1) : undefined;
  const body = { ...(shownEnd && { parent_id: shownEnd.id }), ...message };
  const turn = await api.post<Turn>(`${conversationPath(conversationId)}/turns`, body);
  receiveTurn(turn);
  showBranch(conversationId, null);
  return turn;
}

/** Starts a branch beside the turn, which reuses what came before one of its steps. */
export async function rerunTurn(turnId: string, rerun: Rerun): Promise<Turn> {
  const turn = await api.post<Turn>(`/turns/${turnId}/rerun`, rerun);
  receiveTurn(turn);
  showBranch(turn.conversation_id, null);
  return turn;
}

export async function stopTurn(turnId: string): Promise<void> {
  receiveTurn(await api.post<Turn>(`/turns/${turnId}/cancel?brief=true`));
}

/** Shows the branch that runs through a turn; null shows the newest. */
export function showBranch(conversationId: string, turnId: string | null): void {
  rememberBranch(conversationId, turnId);
  if (!current(conversationId)) return;
  change(conversationId, { shownId: turnId });
  draw();
}

export async function changeConversation(
  conversationId: string,
  changes: Partial<Schemas["ConversationChanges"]>,
): Promise<ConversationRecord> {
  const path = conversationPath(conversationId);
  const saving = changesSaved.then(() => api.patch<ConversationRecord>(path, changes));
  changesSaved = saving.catch(() => {});
  const record = await saving;
  if (current(conversationId)) change(conversationId, { record });
  return record;
}

/** Reads a watched conversation's current turns, for a handler that need not render when they change. */
export function readTurns(conversationId: string): Turn[] {
  return current(conversationId)?.turns ?? [];
}
