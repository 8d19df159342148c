import { useMutation } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { useProject, useSession } from "../../../session";
import {
  Button,
  Field,
  FormDialog,
  formatCost,
  Input,
  NamedOptions,
  Notice,
  plural,
  Select,
  Textarea,
  useRemembered,
} from "../../../ui";
import { useAgents } from "../../agents";
import { ExportTestButton } from "../../tests";
import styles from "./SimulatedUser.module.css";
import { type Simulation, useSimulation } from "./useSimulation";

const MOST_TURNS = 100;

type Props = { store: () => Promise<string>; onClose: () => void };

/** Asks for a goal, and then lets another agent write the user's messages. `store` gives the conversation's id. */
export default function SimulatedUser({ store, onClose }: Props) {
  const [simulation, setSimulation] = useState<Simulation>();
  const shownId = useSession((session) => session.conversationId);
  const hasLeft = !!simulation && simulation.conversationId !== shownId;
  useEffect(() => {
    if (hasLeft) onClose();
  }, [hasLeft, onClose]);
  if (!simulation) return <RoleDialog store={store} onStart={setSimulation} onClose={onClose} />;
  return hasLeft ? null : <Progress simulation={simulation} onClose={onClose} />;
}

function RoleDialog({ store, onStart, onClose }: Props & { onStart: (simulation: Simulation) => void }) {
  const agents = useAgents().data ?? [];
  const configured = useProject().data?.simulator;
  const [chosen, choose] = useRemembered("simulator", "");
  const simulator = (agents.find(({ id }) => id === chosen) ?? agents.find(({ name }) => name === configured))?.id;
  const [goal, setGoal] = useState("");
  const [persona, setPersona] = useState("");
  const [tools, setTools] = useState("");
  const [turns, setTurns] = useState("10");
  const maxTurns = Number(turns);
  const turnsFit = Number.isInteger(maxTurns) && maxTurns >= 1 && maxTurns <= MOST_TURNS;
  const approve = tools.trim() === "all" ? "all" : tools.split(/[\s,]+/).filter(Boolean);
  const start = useMutation({
    mutationFn: store,
    onSuccess: (conversationId) => onStart({ conversationId, maxTurns, user: { goal, persona, simulator, approve } }),
  });
  return (
    <FormDialog
      title="Simulate a user"
      description="Another agent writes your messages. It sees only what a user would, and this agent is not told the goal."
      submitLabel="Take over"
      disabled={!goal.trim() || !simulator || !turnsFit}
      change={start}
      onSubmit={() => start.mutate()}
      onClose={onClose}
    >
      <Field label="Goal">
        <Textarea
          rows={2}
          value={goal}
          placeholder="Return order 77"
          onChange={(event) => setGoal(event.target.value)}
        />
      </Field>
      <Field label="Persona">
        <Input value={persona} placeholder="In a hurry" onChange={(event) => setPersona(event.target.value)} />
      </Field>
      <Field label="Played by" hint="A plain model does best.">
        <Select value={simulator ?? ""} onChange={(event) => choose(event.target.value)}>
          {!simulator && <option value="">Choose an agent</option>}
          <NamedOptions items={agents} />
        </Select>
      </Field>
      <Field label="May approve" hint='Names of tools, or "all". It declines any other that waits for approval.'>
        <Input mono value={tools} onChange={(event) => setTools(event.target.value)} />
      </Field>
      <Field label="Most turns" error={!turnsFit && `Give a whole number from 1 to ${MOST_TURNS}.`}>
        <Input inputMode="numeric" value={turns} onChange={(event) => setTurns(event.target.value)} />
      </Field>
    </FormDialog>
  );
}

function Progress({ simulation, onClose }: { simulation: Simulation; onClose: () => void }) {
  const { sent, costs, withheld, ending, stop } = useSimulation(simulation);
  const cost = costs.includes(null) ? "unknown" : formatCost(costs.reduce<number>((sum, each) => sum + (each ?? 0), 0));
  const actions = ending ? (
    <>
      {sent.length > 0 && <ExportTestButton conversationId={simulation.conversationId} upToTurnId={sent.at(-1)} />}
      <Button size="sm" variant="ghost" onClick={onClose}>
        Close
      </Button>
    </>
  ) : (
    <Button size="sm" aria-label="Stop the simulated user" onClick={stop}>
      Stop
    </Button>
  );
  return (
    <section aria-label="Simulated user">
      <Notice tone={ending?.tone} action={<div className={styles.actions}>{actions}</div>}>
        <p className={styles.state}>{ending?.text ?? `A simulated user has taken over: ${simulation.user.goal}`}</p>
        <p>
          {plural(sent.length, "message")} of at most {simulation.maxTurns}.
          {costs.length > 0 && ` Its own cost: ${cost}.`}
          {withheld.length > 0 && ` It may not approve ${withheld.join(", ")}, so it declined.`}
        </p>
      </Notice>
    </section>
  );
}
