import { branchThrough, siblingsOf, type Turn } from "../../live";

/** As the engine judges it: trying a failed message again goes on in the same session. */
export function isFork(turns: Turn[], parentId: string | null, text: string): boolean {
  const hasChild = (turn: Turn) => turns.some((other) => other.parent_id === turn.id);
  return siblingsOf(turns, parentId).some(
    (sibling) => sibling.status !== "failed" || sibling.input.text !== text || hasChild(sibling),
  );
}

/** The turns that a new session is sent again before a branch after `parentId`. */
export function repeatedTurns(turns: Turn[], parentId: string | null): Turn[] {
  const branch = branchThrough(turns, parentId);
  return branch.slice(0, branch.findIndex(({ id }) => id === parentId) + 1).filter(({ status }) => status !== "failed");
}

/** For each turn that has siblings, the ids of them all, oldest first. */
export function branchPoints(turns: Turn[]): Record<string, string[]> {
  const children = new Map<string | null, string[]>();
  for (const { id, parent_id } of turns) children.set(parent_id, [...(children.get(parent_id) ?? []), id]);
  const forks = [...children.values()].filter((ids) => ids.length > 1);
  return Object.fromEntries(forks.flatMap((ids) => ids.map((id) => [id, ids])));
}
