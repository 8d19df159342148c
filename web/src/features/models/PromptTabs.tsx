import { Plus } from "lucide-react";
import { type ReactNode, Suspense, useState } from "react";
import { type JsonObject, stringifyJson } from "../../api";
import { Button, cx, Field, Input, jsonError, Select, Tabs, Textarea } from "../../ui";
import { McpServers } from "../agents";
import { EarlierMessages } from "./EarlierMessages";
import type { EditorProps } from "./ModelChoice";
import styles from "./Models.module.css";
import { type Places, parameterAt, parsed, toolsProblem, withParameter } from "./settings";
import { useDebouncedField } from "./useDebouncedField";
import { useDestination } from "./useProviders";

const NUMBERS: Record<string, Places> = {
  Temperature: ["temperature"],
  "Top p": ["top_p"],
  "Max tokens": ["max_tokens", "max_completion_tokens", "max_output_tokens"],
};
const EFFORT: Places = ["reasoning_effort", "reasoning.effort", "output_config.effort"];
const EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];
const APIS = { responses: "Responses", openai: "Chat Completions", anthropic: "Anthropic Messages" };
const NEW_TOOL = {
  name: "get_weather",
  description: "Current weather in a city",
  parameters: { type: "object", properties: { city: { type: "string" } }, required: ["city"] },
};

const counted = (label: string, count: number) => (count ? `${label} (${count})` : label);
const objectProblem = (text: string) => jsonError(text, "object");
const numberProblem = (text: string) => (Number.isFinite(+text) ? null : "Write a number.");

export function PromptTabs({ actions, ...editor }: EditorProps & { actions?: ReactNode }) {
  const { agent, overrides } = editor;
  const [tab, setTab] = useState<"prompt" | "parameters" | "tools">("prompt");
  const tabs = [
    { value: "prompt" as const, label: "Prompt" },
    {
      value: "parameters" as const,
      label: counted("Parameters", Object.keys(overrides.parameters ?? agent.parameters).length),
    },
    {
      value: "tools" as const,
      label: counted("Tools", (overrides.tools ?? agent.tools).length + Object.keys(agent.mcp).length),
    },
  ];
  return (
    <Tabs label="Model settings" value={tab} onChange={setTab} tabs={tabs} actions={actions} className={styles.tabs}>
      <fieldset className={styles.fields} disabled={editor.readOnly} tabIndex={editor.readOnly ? 0 : undefined}>
        {tab === "prompt" && <Prompt {...editor} />}
        {tab === "parameters" && <Parameters {...editor} />}
        {tab === "tools" && <Tools {...editor} />}
      </fieldset>
    </Tabs>
  );
}

function Prompt({ agent, overrides, onChange }: EditorProps) {
  const draft = useDebouncedField(overrides.system_prompt ?? agent.system_prompt ?? "", (text) =>
    onChange({ system_prompt: text }),
  );
  return (
    <>
      <Field label="System prompt">
        <Textarea rows={2} placeholder="None" className={styles.growing} {...draft} />
      </Field>
      <EarlierMessages
        messages={overrides.messages ?? agent.messages}
        onChange={(messages) => onChange({ messages })}
      />
    </>
  );
}

function Parameters({ agent, overrides, onChange }: EditorProps) {
  const parameters = overrides.parameters ?? agent.parameters;
  const set = (next: JsonObject) => onChange({ parameters: next });
  const all = useDebouncedField(stringifyJson(parameters, 2), (text) => set(parsed(text, {})), objectProblem);
  const effort = String(parameterAt(parameters, EFFORT) ?? "");
  const { provider } = useDestination(agent, overrides);
  const agentsApi = provider?.id === useDestination(agent, {}).id ? agent.provider_protocol : null;
  return (
    <>
      <div className={styles.numbers}>
        {Object.entries(NUMBERS).map(([label, places]) => (
          <NumberField key={label} places={places} label={label} parameters={parameters} onChange={set} />
        ))}
        <Field label="Reasoning">
          <Select
            value={effort}
            onChange={({ target }) => set(withParameter(parameters, EFFORT, target.value || undefined))}
          >
            {[...new Set(["", ...EFFORTS, effort])].map((name) => (
              <option key={name} value={name}>
                {name || "Default"}
              </option>
            ))}
          </Select>
        </Field>
        {provider && (
          <Field label="API">
            <Select
              value={overrides.provider_protocol ?? ""}
              onChange={({ target }) => onChange({ provider_protocol: (target.value as keyof typeof APIS) || null })}
            >
              <option value="">{agentsApi ? `The agent's: ${APIS[agentsApi]}` : "Default"}</option>
              {Object.entries(APIS).map(([name, label]) => (
                <option key={name} value={name}>
                  {label}
                </option>
              ))}
            </Select>
          </Field>
        )}
      </div>
      <Field
        label="All parameters"
        hint="Each is sent under the name that the model's API has for it. A reply says which the model did not take."
        error={objectProblem(all.value)}
      >
        <Textarea mono rows={1} className={styles.growing} {...all} />
      </Field>
    </>
  );
}

type NumberFieldProps = { places: Places; label: string; parameters: JsonObject; onChange: (all: JsonObject) => void };

function NumberField({ places, label, parameters, onChange }: NumberFieldProps) {
  const commit = (text: string) => onChange(withParameter(parameters, places, text.trim() ? +text : undefined));
  const draft = useDebouncedField(String(parameterAt(parameters, places) ?? ""), commit, numberProblem);
  return (
    <Field label={label} error={numberProblem(draft.value)}>
      <Input inputMode="decimal" placeholder="Default" {...draft} />
    </Field>
  );
}

function Tools({ agent, overrides, onChange }: EditorProps) {
  const tools = overrides.tools ?? agent.tools;
  const draft = useDebouncedField(
    stringifyJson(tools, 2),
    (text) => onChange({ tools: parsed(text, []) }),
    toolsProblem,
  );
  const name = tools.length ? `tool_${tools.length + 1}` : NEW_TOOL.name;
  return (
    <>
      <Field
        label="Tool definitions"
        hint="A call is answered by its mock, or by a result that you type."
        error={toolsProblem(draft.value)}
      >
        <Textarea mono rows={1} className={cx(styles.growing, styles.definitions)} {...draft} />
      </Field>
      <div>
        <Button size="sm" icon={<Plus />} onClick={() => onChange({ tools: [...tools, { ...NEW_TOOL, name }] })}>
          Add a tool
        </Button>
      </div>
      <Suspense>
        <McpServers agent={agent} />
      </Suspense>
    </>
  );
}
