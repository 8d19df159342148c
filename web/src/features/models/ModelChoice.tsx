import { KeyRound } from "lucide-react";
import { type ReactNode, useEffect, useEffectEvent, useState } from "react";
import type { Overrides } from "../../session";
import { Button, Failure, IconButton, Input, Notice, recall, remember, Select } from "../../ui";
import type { Agent } from "../agents";
import styles from "./Models.module.css";
import { ProviderDialog } from "./ProviderDialog";
import { useDebouncedField } from "./useDebouncedField";
import { OWN_ADDRESS, type Provider, useDestination, useModels } from "./useProviders";

export type EditorProps = {
  agent: Agent;
  overrides: Overrides;
  onChange: (changes: Overrides) => void;
  readOnly?: boolean;
};

const OTHER = " other";

function offer({ label, key_source, key_variable }: Provider): string {
  return key_source === "variable" ? `${label} (key in ${key_variable})` : label;
}

/** Shows the provider and its model, with any problem that prevents their use. `children` end the row. */
export function ModelChoice({
  agent,
  overrides,
  onChange,
  readOnly,
  children,
}: EditorProps & { children?: ReactNode }) {
  const destination = useDestination(agent, overrides);
  const { id, provider, providers, settled } = destination;
  const models = useModels(agent, destination);
  const [editing, setEditing] = useState(false);

  const takeLastProvider = useEffectEvent(() => {
    const last = recall<string | null>("provider", null);
    if (providers.some((each) => each.id === last && !each.problem)) onChange({ provider: last });
  });
  const nowhere = settled && !id;
  useEffect(() => {
    if (nowhere) takeLastProvider();
  }, [nowhere]);

  function choose(next: string) {
    if (next !== OWN_ADDRESS) remember("provider", next);
    onChange({ provider: next, provider_protocol: null });
  }

  return (
    <>
      <div className={styles.row}>
        <fieldset className={styles.choice} disabled={readOnly}>
          <Select aria-label="Provider" value={id ?? ""} onChange={(event) => choose(event.target.value)}>
            {!id && <option value="">Choose a provider</option>}
            {(destination.mayBeModel || id === OWN_ADDRESS) && <option value={OWN_ADDRESS}>Agent's own address</option>}
            {providers.map((each) => (
              <option key={each.id} value={each.id}>
                {offer(each)}
              </option>
            ))}
          </Select>
          {provider && <IconButton label="Provider settings" icon={<KeyRound />} onClick={() => setEditing(true)} />}
          <ModelField
            value={overrides.model ?? agent.model ?? ""}
            usual={provider?.model ?? "First listed model"}
            names={models.data ?? []}
            onChange={(model) => onChange({ model })}
          />
        </fieldset>
        {children}
      </div>
      {nowhere && <Notice tone="amber">Choose a provider to run the prompt of {agent.name} against.</Notice>}
      {provider?.problem && (
        <Notice
          tone="amber"
          action={
            <Button size="sm" disabled={readOnly} onClick={() => setEditing(true)}>
              Set up
            </Button>
          }
        >
          {provider.problem}
        </Notice>
      )}
      {(destination.error ?? models.error) && (
        <Failure error={destination.error ?? models.error} onRetry={models.refetch} />
      )}
      {editing && provider && <ProviderDialog provider={provider} onClose={() => setEditing(false)} />}
    </>
  );
}

type ModelFieldProps = { value: string; usual: string; names: string[]; onChange: (model: string) => void };

function ModelField({ value, usual, names, onChange }: ModelFieldProps) {
  const [typing, setTyping] = useState(false);
  const { onBlur, ...draft } = useDebouncedField(value, (text) => onChange(text.trim()));
  if (typing || names.length === 0) {
    const leave = () => {
      onBlur();
      setTyping(false);
    };
    return (
      <Input
        mono
        aria-label="Model"
        placeholder="Model name"
        autoFocus={typing}
        {...draft}
        onFocus={({ target }) => {
          if (typing) target.select();
          setTyping(true);
        }}
        onBlur={leave}
      />
    );
  }
  return (
    <Select
      aria-label="Model"
      value={value}
      onChange={({ target }) => (target.value === OTHER ? setTyping(true) : onChange(target.value))}
    >
      {!names.includes(value) && <option value={value}>{value ? `${value} (not listed)` : usual}</option>}
      {names.map((name) => (
        <option key={name}>{name}</option>
      ))}
      <option value={OTHER}>Type another name…</option>
    </Select>
  );
}
