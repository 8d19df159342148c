import { type ComponentProps, lazy } from "react";
import { ErrorBoundary } from "../../ui";

const Live = lazy(() => import("./LiveInspector"));
const Unstored = lazy(() => import("./UnstoredInspector"));

/** Shows the selected turn of the open conversation, or else its latest. */
export function Inspector() {
  return (
    <ErrorBoundary>
      <Live />
    </ErrorBoundary>
  );
}

/** Inspects a turn of a test's result, which is in no conversation. */
export function TurnInspector(props: ComponentProps<typeof Unstored>) {
  return (
    <ErrorBoundary>
      <Unstored key={props.turn.id} {...props} />
    </ErrorBoundary>
  );
}
