import { Plus } from "lucide-react";
import { useState } from "react";
import { Button, Field, FormDialog, Input, NamedOptions, Select } from "../../../ui";
import { useAgents } from "../../agents";
import { Intro, List, RemovalButton, Row, When } from "./components";
import { useDeleteSecret, useSetSecret, useTeamList } from "./useTeamData";

export function Secrets() {
  const secrets = useTeamList("secrets");
  const [adding, setAdding] = useState(false);
  const add = (
    <Button variant="primary" icon={<Plus />} onClick={() => setAdding(true)}>
      Set a secret
    </Button>
  );
  return (
    <>
      <Intro action={add}>
        An agent's secret is sent as its bearer token. No one can read it back, and it is dropped if the agent moves to
        another host.
      </Intro>
      <List label="Secrets" query={secrets} items={secrets.data} empty="No secrets yet.">
        {({ name, updated_at }) => (
          <Row key={name} name={<code>{name}</code>} detail={<When moment={updated_at} />}>
            <RemovalButton
              verb="Delete"
              name={name}
              consequence="Later requests go without it."
              id={name}
              useRemoval={useDeleteSecret}
            />
          </Row>
        )}
      </List>
      {adding && <SetSecret onClose={() => setAdding(false)} />}
    </>
  );
}

function SetSecret({ onClose }: { onClose: () => void }) {
  const agents = useAgents().data?.filter((agent) => agent.source === "saved") ?? [];
  const [chosen, choose] = useState("");
  const [value, setValue] = useState("");
  const set = useSetSecret();
  const agent = agents.find(({ id }) => id === chosen) ?? agents[0];
  return (
    <FormDialog
      title="Set a secret"
      submitLabel="Save"
      change={set}
      onSubmit={() => agent && set.mutate({ agent_id: agent.id, value }, { onSuccess: onClose })}
      onClose={onClose}
    >
      <Field label="Agent" hint={agent ? agent.url : "The team has no agent yet. Add one in the playground first."}>
        <Select required value={agent?.id ?? ""} onChange={(event) => choose(event.target.value)}>
          <NamedOptions items={agents} />
        </Select>
      </Field>
      <Field label="Bearer token">
        <Input mono required type="password" value={value} onChange={(event) => setValue(event.target.value)} />
      </Field>
    </FormDialog>
  );
}
