import { Drama } from "lucide-react";
import { lazy, Suspense, useState } from "react";
import { useCommands } from "../../session";
import { Button, IconButton } from "../../ui";
import type { Place } from "./AgentMocks";
import type { SeenCall } from "./rows";
import { useMocks } from "./useMocks";

export const MocksDialog = lazy(() => import("./MocksDialog"));
const AgentMocks = lazy(() => import("./AgentMocks"));
const LABEL = "Mock tools";

export function MocksButton({ agentId, place }: { agentId: string | null; place?: Place }) {
  const [open, setOpen] = useState(false);
  const mocked = Object.keys(useMocks(agentId));
  useCommands(agentId && !place ? [{ label: LABEL, group: "This agent", run: () => setOpen(true) }] : []);
  if (!agentId) return null;
  return (
    <>
      <IconButton
        label={LABEL}
        tooltip={mocked.length ? `Mocked: ${mocked.join(", ")}` : undefined}
        icon={<Drama />}
        marked={mocked.length > 0}
        onClick={() => setOpen(true)}
      />
      <Suspense>{open && <AgentMocks agentId={agentId} place={place} onClose={() => setOpen(false)} />}</Suspense>
    </>
  );
}

export function MockThisButton({ agentId, call }: { agentId: string; call: SeenCall }) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <Button size="sm" icon={<Drama />} onClick={() => setOpen(true)}>
        Mock this
      </Button>
      <Suspense>{open && <AgentMocks agentId={agentId} call={call} onClose={() => setOpen(false)} />}</Suspense>
    </>
  );
}
