/** The branch that this tab shows outlives a reload. */
import { recall, remember } from "../ui";

export function rememberedBranch(conversationId: string): string | null {
  return recall(`branch.${conversationId}`, null, "tab");
}

export function rememberBranch(conversationId: string, turnId: string | null): void {
  remember(`branch.${conversationId}`, turnId, "tab");
}
