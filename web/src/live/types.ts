import type { Schemas } from "../api";

export type Turn = Schemas["Turn"];
export type Step = Turn["steps"][number];
export type Part = Turn["parts"][number];
export type ToolCallPart = Extract<Part, { kind: "tool_call" }>;
export type NumberedEvent = Schemas["NumberedEvent"];
export type TurnEvent = NumberedEvent["event"];
export type ConversationRecord = Schemas["ConversationRecord"];
export type NewTurn = Partial<Schemas["NewTurn"]>;

/** Something in a conversation has changed. It carries ids, never content. */
export interface Notice {
  type: "notice";
  conversation_id: string;
  kind: string;
  id: string;
}

/** What differs from the last such copy. In a list, `[start, end]` stands for those items of that copy. */
export type TurnDifferences = Partial<
  Omit<Turn, "steps" | "parts" | "tool_calls"> & {
    [List in "steps" | "parts" | "tool_calls"]: (Turn[List][number] | [number, number])[];
  }
>;

export type ServerMessage =
  | Notice
  | { type: "subscribed" | "not_found"; conversation_id: string }
  | { type: "turn"; conversation_id: string; turn: Turn }
  | { type: "traced"; conversation_id: string; fields: TurnDifferences }
  | { type: "events"; conversation_id: string; turn_id: string; events: NumberedEvent[] };
export type Rerun = Partial<Schemas["NewRerun"]> & { step_id: string };
