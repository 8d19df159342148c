import type { Step, Turn } from "../../../live";
import { plural } from "../../../ui";
import styles from "./Details.module.css";
import { Nothing, Section, Value } from "./pieces";

const MOST_CHANGES = 100;

export function hasState(turn: Turn): boolean {
  return turn.state != null || turn.steps.some(({ state }) => state != null);
}

export function StateView({ turn, step, onSelect }: { turn: Turn; step: Step; onSelect: (stepId: string) => void }) {
  const others = turn.steps.filter(({ id, state }) => state != null && id !== step.id);
  return (
    <>
      <Section title="Changed by this step">
        {step.state == null ? <Nothing>Nothing.</Nothing> : <Value value={step.state} />}
      </Section>
      {turn.state != null && (
        <Section title={turn.status === "running" ? "The agent's state now" : "The agent's state after this turn"}>
          <Value value={turn.state} openDepth={2} />
        </Section>
      )}
      {others.length > 0 && (
        <Section title="Changed by other steps">
          {others.slice(0, MOST_CHANGES).map(({ id, name, state }) => (
            <div key={id} className={styles.change}>
              <button type="button" onClick={() => onSelect(id)}>
                {name || "step"}
              </button>
              <Value value={state} openDepth={1} />
            </div>
          ))}
          {others.length > MOST_CHANGES && (
            <Nothing>And {plural(others.length - MOST_CHANGES, "more step")}, in the Execution Log.</Nothing>
          )}
        </Section>
      )}
    </>
  );
}
