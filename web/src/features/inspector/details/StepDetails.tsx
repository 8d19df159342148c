import { memo } from "react";
import { stringifyJson } from "../../../api";
import { markOf, type Step, StepMark, type Turn } from "../../../live";
import { Button, CopyButton, Failure, formatCost, formatTokens, Notice, Skeleton, Tabs } from "../../../ui";
import { KindIcon } from "../KindIcon";
import { useCallSummary, useWholeStep } from "../queries";
import { callNumbers, isRunning } from "../steps";
import { DebugLogs } from "./DebugLogs";
import styles from "./Details.module.css";
import { Messages } from "./Messages";
import { EarlierCall, ModelStep } from "./ModelStep";
import { Nothing, Value } from "./pieces";
import { hasState, StateView } from "./StateView";
import { StepActions } from "./StepActions";

export type DetailTab = "messages" | "request" | "response" | "logs" | "state";

type Props = {
  turn: Turn;
  step: Step;
  stored: boolean;
  tab: DetailTab;
  onTab: (tab: DetailTab) => void;
  onSelect: (stepId: string) => void;
  onSetUp?: () => void;
};

const TABS: { value: DetailTab; label: string }[] = [
  { value: "messages", label: "Messages" },
  { value: "request", label: "Request" },
  { value: "response", label: "Response" },
  { value: "logs", label: "Debug Logs" },
  { value: "state", label: "State" },
];

export function StepDetails({ turn, step, stored, tab: wanted, onTab, onSelect, onSetUp }: Props) {
  const tabs = hasState(turn) ? TABS : TABS.slice(0, -1);
  const tab = tabs.some(({ value }) => value === wanted) ? wanted : "messages";
  const running = isRunning(step, turn);
  // A model's request mostly repeats the one before, so it is fetched whole only when that is asked for.
  const isSummary = step.kind === "model" && tab !== "request";
  const summary = useCallSummary(turn.id, step);
  const wholeStep = useWholeStep(turn.id, step, !isSummary);
  const fetched = isSummary ? summary : wholeStep;
  const whole = isSummary ? summary.data?.step : wholeStep.data;

  const numbers = callNumbers(turn.steps);
  const isRoot = step.id === turn.steps[0]?.id;
  const isLowerBound = isRoot && !!turn.usage && turn.gaps.some((gap) => gap.about === "usage");
  const lacksPrompt = summary.data?.has_request === false && !step.content_dropped && turn.status !== "running";
  const note = step.content_dropped ? droppedNote(turn) : whole?.attributes?.["greenroom.note"];

  async function fetchRequest() {
    const { data, error } = await wholeStep.refetch();
    if (!data) throw error;
    return data;
  }

  function content() {
    if (tab === "state") return <StateView turn={turn} step={step} onSelect={onSelect} />;
    if (tab === "logs") return <DebugLogs turn={turn} step={whole ?? step} stored={stored} />;
    if (!whole && fetched.isError) return <Failure error={fetched.error} onRetry={fetched.refetch} />;
    if (!whole) return <Skeleton label="Loading the step" />;
    if (tab === "messages" && summary.data) {
      const earlier = <EarlierCall turn={turn} earlier={summary.data.earlier} stored={stored} onSelect={onSelect} />;
      return <ModelStep turnId={turn.id} step={step} summary={summary.data} earlier={earlier} />;
    }
    if (tab === "messages") return <Messages turn={turn} step={whole} />;
    const missing = running ? "Nothing yet: the step is running." : `The agent reported no ${tab} for this step.`;
    return <Raw value={whole[tab]} missing={step.content_dropped ? `No ${tab} was kept.` : missing} />;
  }

  return (
    <section aria-label="Step details" className={styles.details}>
      <header className={styles.head}>
        <KindIcon kind={step.kind} />
        <div className={styles.title}>
          <h3 title={step.name}>{step.name || step.kind}</h3>
          <span className={styles.figures}>
            {numbers.size > 1 && numbers.has(step.id) && `Call ${numbers.get(step.id)} of ${numbers.size}: `}
            {isLowerBound && "at least "}
            {figures(isRoot ? turn : step, step.kind)}
          </span>
        </div>
        <StepMark mark={markOf(step)} />
      </header>
      <StepActions
        turn={turn}
        step={whole ?? step}
        stored={stored}
        loading={!whole}
        fetchRequest={summary.data?.has_request ? fetchRequest : undefined}
      />
      <Tabs label="Step" tabs={tabs} value={tab} onChange={onTab} className={styles.tabs}>
        <div key={step.id} className={styles.content}>
          {step.error && <Notice tone="red">{step.error}</Notice>}
          {step.unfinished && !step.error && <Notice tone="amber">The turn ended before this step did.</Notice>}
          {step.hidden && (
            <Notice tone="amber">
              Hidden from the agent: Greenroom took this {step.kind === "tool" ? "call" : "reply"} and answered the
              model itself. The agent's own checks and approvals did not see it.
            </Notice>
          )}
          {step.estimated && (
            <Notice tone="amber">Its time is an estimate: this tool was seen only in the model calls around it.</Notice>
          )}
          {typeof note === "string" && <Notice tone="amber">{note}</Notice>}
          {content()}
          {onSetUp && lacksPrompt && (tab === "messages" || tab === "request") && (
            <div>
              <Button size="sm" onClick={onSetUp}>
                See the prompt with the tap or tracing
              </Button>
            </div>
          )}
        </div>
      </Tabs>
    </section>
  );
}

function droppedNote({ status }: Turn): string {
  const what = status === "running" ? "is left out, at least until the turn ends" : "was not kept";
  return `This step's content ${what}: the turn passed limits.trace_bytes. Its start and its end are kept whole. To keep more, raise that limit.`;
}

export function figures({ usage, cost_usd }: Pick<Step, "usage" | "cost_usd">, kind: Step["kind"]): string {
  if (!usage && cost_usd == null) return kind === "model" ? "tokens unknown" : kind;
  const cached = usage?.cache_read_tokens ? ` (${formatTokens(usage.cache_read_tokens)} cached)` : "";
  const cost = cost_usd == null ? "cost unknown" : formatCost(cost_usd);
  return `${formatTokens(usage?.input_tokens)} in${cached}, ${formatTokens(usage?.output_tokens)} out, ${cost}`;
}

export const Raw = memo(function Raw({ value, missing }: { value: unknown; missing: string }) {
  if (value == null) return <Nothing>{missing}</Nothing>;
  return (
    <div className={styles.raw}>
      <Value value={value} openDepth={4} />
      <CopyButton text={() => (typeof value === "string" ? value : stringifyJson(value, 2))} />
    </div>
  );
});
