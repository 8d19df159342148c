import type { Part, Step, Turn } from "../../../live";
import type { Block, Message } from "../queries";
import { Nothing, Section, Value } from "./pieces";
import { Transcript } from "./Transcript";

/** Of any step but a model call. */
export function Messages({ turn, step }: { turn: Turn; step: Step }) {
  const isRoot = step.id === turn.steps[0]?.id;
  if (step.kind === "agent") {
    const own = new Set([step.id, ...turn.steps.flatMap(({ id, parent_id }) => (parent_id === step.id ? [id] : []))]);
    const parts = turn.parts.filter(({ step_id, author }) => isRoot || own.has(step_id ?? "") || author === step.name);
    const asked: Message[] = isRoot && turn.input.text ? [said("user", { type: "text", text: turn.input.text })] : [];
    const messages = [...asked, ...parts.flatMap(messagesOf)];
    if (messages.length) return <Transcript label="Messages" messages={messages} />;
  }
  // The chat has a tool's arguments and result exactly as they were sent.
  const call = turn.parts.find((part) => part.kind === "tool_call" && part.step_id === step.id);
  const input = call?.text || step.request;
  const output = (call?.kind === "tool_call" ? call.result : null) ?? step.response;
  const isTool = step.kind === "tool";
  if (input == null && output == null && !step.content_dropped) {
    return <Nothing>The agent reported no input or output for this step.</Nothing>;
  }
  return (
    <>
      {input != null && (
        <Section title={isTool ? "Arguments" : "Input"}>
          <Value value={input} />
        </Section>
      )}
      {output != null && (
        <Section title={isTool ? "Result" : "Output"}>
          <Value value={output} />
        </Section>
      )}
    </>
  );
}

function said(role: string, block: Block): Message {
  return { role, blocks: [block] };
}

function messagesOf(part: Part): Message[] {
  if (part.kind === "text") return [said("assistant", { type: "text", text: part.text })];
  if (part.kind === "reasoning") return part.text ? [said("reasoning", { type: "reasoning", text: part.text })] : [];
  if (part.kind !== "tool_call") return [];
  const blocks: Block[] = [{ type: "call", call_id: part.call_id, name: part.name, value: part.text }];
  const outcome = part.error ?? part.result;
  if (outcome !== null)
    blocks.push({ type: "result", call_id: part.call_id, value: outcome, failed: part.error !== null });
  return [{ role: "tool", blocks }];
}
