// The branch that this tab shows outlives a reload.
const key = (conversationId: string) => `greenroom.branch.${conversationId}`;

export function rememberedBranch(conversationId: string): string | null {
  try {
    return sessionStorage.getItem(key(conversationId));
  } catch {
    return null; // storage is switched off
  }
}

export function rememberBranch(conversationId: string, turnId: string | null): void {
  try {
    if (turnId === null) sessionStorage.removeItem(key(conversationId));
    else sessionStorage.setItem(key(conversationId), turnId);
  } catch {
    // storage is switched off or full: a reload shows the newest branch
  }
}
