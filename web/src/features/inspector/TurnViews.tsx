import { X } from "lucide-react";
import { lazy, type ReactNode, useEffect, useRef, useState } from "react";
import type { Step, Turn } from "../../live";
import { Empty, ErrorBoundary, IconButton, Tabs, useRemembered } from "../../ui";
import { Sought } from "./details/pieces";
import { type DetailTab, StepDetails } from "./details/StepDetails";
import styles from "./Inspector.module.css";
import { defaultStep } from "./steps";
import { FoundSteps, NO_WISH } from "./timeline/FoundSteps";
import { Wire } from "./wire/Wire";

const Flow = lazy(() => import("./flow/Flow"));

const FOLLOW_MS = 1500;

type View = "timeline" | "flow" | "wire";
type Props = {
  turn: Turn | undefined;
  /** It is a turn of a conversation, and not of a test's result. */
  stored: boolean;
  stepId: string | null;
  onSelect: (stepId: string) => void;
  onClose?: () => void;
  /** Offered beside a model call whose prompt the agent did not report. */
  onSetUp?: () => void;
  heading?: ReactNode;
  /** Shown while there is no turn, in place of the advice to send a message. */
  withoutTurn?: ReactNode;
  actions?: ReactNode;
  hint?: ReactNode;
};

const VIEWS: { value: View; label: string }[] = [
  { value: "timeline", label: "Timeline" },
  { value: "flow", label: "Flow" },
  { value: "wire", label: "Wire" },
];

export function TurnViews(props: Props) {
  const { turn, stored, stepId, onSelect, onClose, onSetUp, heading, withoutTurn, actions, hint } = props;
  const [wanted, setView] = useRemembered<View>("inspector.view", "timeline");
  const [tab, setTab] = useState<DetailTab>("messages");
  const [wish, setWish] = useState(NO_WISH);
  const views = stored ? VIEWS : VIEWS.slice(0, 2);
  const view = views.some(({ value }) => value === wanted) ? wanted : "timeline";

  // The Wire tab shows no steps, so selecting a step in the chat switches away from it.
  const [lastStepId, setLastStepId] = useState(stepId);
  const [leftWire, setLeftWire] = useState(false);
  if (stepId !== lastStepId) {
    setLastStepId(stepId);
    setLeftWire(stepId !== null);
  }
  const shown = view === "wire" && leftWire ? "timeline" : view;
  const followed = useFollowedStep(turn);
  const step = turn?.steps.find(({ id }) => id === stepId) ?? followed;

  return (
    <Tabs
      tall
      label="Inspector"
      className={styles.views}
      tabs={views}
      value={shown}
      onChange={(next) => {
        setLeftWire(false);
        setView(next);
      }}
      actions={
        <>
          {actions}
          {onClose && <IconButton label="Close inspector" icon={<X />} onClick={onClose} />}
        </>
      }
    >
      {heading}
      {!turn && (withoutTurn ?? <Empty>Send a message, and each step that the agent takes appears here.</Empty>)}
      {turn && shown === "wire" && <Wire key={turn.id} turn={turn} />}
      {turn && step && shown === "timeline" && (
        <>
          <FoundSteps
            key={turn.id}
            turn={turn}
            selectedId={step.id}
            follow={stepId === null}
            onSelect={onSelect}
            wish={wish}
            onWish={setWish}
          />
          {hint}
        </>
      )}
      {turn && step && shown === "flow" && (
        <div className={styles.flow}>
          <ErrorBoundary>
            <Flow key={turn.id} turn={turn} selectedId={step.id} onSelect={onSelect} />
          </ErrorBoundary>
        </div>
      )}
      {turn && step && shown !== "wire" && (
        <Sought value={shown === "timeline" ? wish.sought : ""}>
          <StepDetails
            turn={turn}
            step={step}
            stored={stored}
            tab={tab}
            onTab={setTab}
            onSelect={onSelect}
            onSetUp={onSetUp}
          />
        </Sought>
      )}
    </Tabs>
  );
}

/** The default step. A quick agent's model calls are followed at a pace that can be read, and fetched. */
function useFollowedStep(turn: Turn | undefined): Step | undefined {
  const latest = turn && defaultStep(turn.steps);
  const latestId = latest?.id;
  const [heldId, setHeldId] = useState(latestId);
  const movedAt = useRef(0);
  useEffect(() => {
    const timer = setTimeout(
      () => {
        movedAt.current = Date.now();
        setHeldId(latestId);
      },
      movedAt.current + FOLLOW_MS - Date.now(),
    );
    return () => clearTimeout(timer);
  }, [latestId]);
  const held = turn?.status === "running" ? turn.steps.find(({ id }) => id === heldId) : undefined;
  return held?.kind === "model" ? held : latest;
}
