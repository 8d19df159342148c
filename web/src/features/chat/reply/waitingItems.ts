import type { ToolCallPart, Turn } from "../../../live";
import { recall } from "../../../ui";

export type Item = {
  key: string;
  kind: "approval" | "input" | "result";
  callId: string | null;
  prompt: string;
  call?: ToolCallPart;
  editable?: boolean;
};

/** An answer that is not sent yet. `edit` is the text of the arguments, while they are being edited. */
export type Given = { approved?: boolean; edit?: string; text?: string; asError?: boolean };

export const answersKey = (turn: Turn) => `answers.${turn.conversation_id}.${turn.id}`;

/** A typed yes approves every call as the model made it, whatever was refused or edited on the card. */
export function overridesCard(text: string, turn: Turn): boolean {
  const given = Object.values(recall<Record<string, Given>>(answersKey(turn), {}));
  return /^\s*(y|yes|approved?)[\s.!]*$/i.test(text) && given.some((each) => each.approved === false || each.edit);
}

/** What the turn paused for, and the calls that it left to the client. Authorisations have a table of their own. */
export function itemsOf(turn: Turn): Item[] {
  const calls = turn.parts.filter((part) => part.kind === "tool_call");
  const pauses = turn.pending.flatMap(({ kind, call_id: callId, prompt, editable }, index) => {
    const call = calls.find((each) => each.call_id === callId);
    const fallback =
      kind === "approval" ? `Let the agent run ${call?.name ?? "the tool"}?` : "The agent waits for your answer.";
    const said = prompt.trim() && prompt.trim() !== turn.text.trim() ? prompt : fallback;
    return kind === "authorization" ? [] : [{ key: `pause-${index}`, kind, callId, prompt: said, call, editable }];
  });
  const results = calls
    .filter((call) => call.left_to_client && call.answered_by === null && turn.status !== "cancelled")
    .map(
      (call): Item => ({ key: call.id, kind: "result", callId: call.call_id, prompt: `Result of ${call.name}`, call }),
    );
  return [...pauses, ...results];
}
