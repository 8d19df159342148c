import { Field, Select } from "../../../ui";

const PRESETS = {
  conversational: "Conversational: {message, history}",
  question: "Question: {question, conversation_history}",
  invoke: "Invoke: {input, session_id}",
  n8n: "n8n",
  dify: "Dify",
  flowise: "Flowise",
  rasa: "Rasa",
};

export function PresetField({ value, onChange }: { value: string; onChange: (preset: string) => void }) {
  return (
    <Field label="Preset">
      <Select value={value.toLowerCase()} onChange={(event) => onChange(event.target.value)}>
        <option value="">Automatic</option>
        {Object.entries(PRESETS).map(([name, label]) => (
          <option key={name} value={name}>
            {label}
          </option>
        ))}
      </Select>
    </Field>
  );
}
