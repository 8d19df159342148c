import { Select } from "../../ui";
import { useProtocols } from "./useAgents";

const WITHOUT_ADDRESS = ["demo", "python"];

type Props = { value: string; disabled?: boolean; onChange: (protocol: string) => void };

export function ProtocolSelect({ value, disabled, onChange }: Props) {
  const protocols = useProtocols().data ?? [];
  return (
    <Select value={value} disabled={disabled} onChange={(event) => onChange(event.target.value)}>
      <option value="">Detect automatically</option>
      {protocols
        .filter(({ name }) => name === value || !WITHOUT_ADDRESS.includes(name))
        .map(({ name, label }) => (
          <option key={name} value={name}>
            {label}
          </option>
        ))}
    </Select>
  );
}
