import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { type Rerun, rerunTurn, type Step, type Turn } from "../../../live";
import { compareBranches } from "../../../session";
import { Button, Dialog, Failure, Field, Input, jsonError, Segmented, Skeleton, Textarea } from "../../../ui";
import { jsonOrText, meansJson, resultText } from "../../mocks";
import { type Message, useWholeCall } from "../queries";
import { toolResult } from "../steps";

type Edit = Exclude<keyof Rerun, "step_id">;
type Change = { value: Edit | "afresh"; label: string; effect: string; before?: string };
type Props = { turn: Turn; step: Step; onClose: () => void };

export default function RerunDialog(props: Props) {
  const { turn, step } = props;
  const call = useWholeCall(turn.id, step, step.kind === "model");
  if (step.kind === "tool") return <Form {...props} changes={toolChanges(step, turn)} />;
  if (call.data) return <Form {...props} changes={modelChanges(step, call.data.messages, call.data.replies)} />;
  return (
    <Dialog title="Run again from here" size="lg" onOpenChange={props.onClose}>
      {call.isError ? <Failure error={call.error} onRetry={call.refetch} /> : <Skeleton label="Loading the step" />}
    </Dialog>
  );
}

function toolChanges(step: Step, turn: Turn): Change[] {
  const notRun = `${step.name} does not run.`;
  return [
    { value: "afresh", label: "Afresh", effect: `${step.name} really runs again, with the code as it is now.` },
    { value: "result", label: "Result", effect: notRun, before: resultText(toolResult(step, turn)) },
    { value: "error", label: "Error", effect: notRun, before: step.error ?? "" },
  ];
}

function modelChanges(step: Step, messages: Message[], replies: Message[]): Change[] {
  const prompt = textOf(messages.filter(({ role }) => role === "system" || role === "developer"));
  const later = "This call, and this agent's later ones in the turn, use it.";
  return [
    { value: "afresh", label: "Afresh", effect: "The model is called again, with the code as it is now." },
    { value: "system_prompt", label: "System prompt", effect: later, before: prompt },
    { value: "model", label: "Model", effect: later, before: step.model ?? "" },
    { value: "reply", label: "Reply", effect: "The model is not called.", before: textOf(replies) },
  ];
}

function textOf(messages: Message[]): string {
  const blocks = messages.flatMap((message) => message.blocks);
  return blocks.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n\n");
}

function Form({ turn, step, changes, onClose }: Props & { changes: Change[] }) {
  const [chosen, choose] = useState<Change["value"]>("afresh");
  const [typed, setTyped] = useState<Partial<Record<Change["value"], string>>>({});
  const change = changes.find(({ value }) => value === chosen);
  const text = typed[chosen] ?? change?.before ?? "";
  const invalid = chosen === "result" && meansJson(text) && jsonError(text);
  const isMissing = (chosen === "error" || chosen === "model") && !text.trim();
  const run = useMutation({
    mutationFn() {
      const edit = chosen === "afresh" ? {} : { [chosen]: chosen === "result" ? jsonOrText(text) : text };
      return rerunTurn(turn.id, { step_id: step.id, ...edit });
    },
    onSuccess(branch) {
      onClose();
      compareBranches(turn.conversation_id, [turn.id, branch.id]);
    },
  });
  const field = {
    value: text,
    onChange: (event: { target: { value: string } }) => setTyped({ ...typed, [chosen]: event.target.value }),
  };
  return (
    <Dialog
      title="Run again from here"
      description={`The steps before ${step.name || "this one"} are reused: they cost nothing, and no tool runs for them.`}
      size="lg"
      onOpenChange={onClose}
      onSubmit={() => invalid || isMissing || run.mutate()}
      footer={
        <>
          <Button onClick={onClose}>Cancel</Button>
          <Button variant="primary" type="submit" disabled={isMissing} busy={run.isPending}>
            Run again
          </Button>
        </>
      }
    >
      <div>
        <Segmented label="Change" value={chosen} onChange={choose} options={changes} />
      </div>
      {chosen === "afresh" ? (
        <p>{change?.effect}</p>
      ) : (
        <Field key={chosen} label={`New ${change?.label.toLowerCase()}`} hint={change?.effect} error={invalid}>
          {chosen === "model" ? (
            <Input mono {...field} />
          ) : (
            <Textarea mono={step.kind === "tool"} rows={chosen === "error" ? 2 : 8} {...field} />
          )}
        </Field>
      )}
      {run.isError && <Failure error={run.error} />}
    </Dialog>
  );
}
