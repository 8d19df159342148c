import { ArrowDown, ArrowUp, Copy, Ellipsis, Play, Plus, Trash2 } from "lucide-react";
import { type ReactElement, type ReactNode, useState } from "react";
import type { JsonObject } from "../../../api";
import { cx, IconButton, Menu, MenuItem, MenuSeparator } from "../../../ui";
import { StatusIcon } from "../reports/Status";
import type { StepResult } from "../useTests";
import styles from "./Canvas.module.css";
import { type DraftStep, withField } from "./draft";
import { fieldsToShow, isSending, KINDS } from "./kinds";
import { StepField } from "./StepField";

type Props = {
  step: DraftStep;
  number: number;
  isLast: boolean;
  result?: StepResult;
  onChange: (fields: JsonObject) => void;
  onMove: (by: 1 | -1) => void;
  onAdd: (kind: string, fields: JsonObject) => void;
  onRemove: () => void;
  onRun: () => void;
  /** What the latest run found. */
  children: ReactNode;
};

export function StepRow({ step, number, isLast, result, children, ...on }: Props) {
  const kind = KINDS[step.kind];
  const [asked, setAsked] = useState(() => (kind ? fieldsToShow(kind, step.fields) : []));
  if (!kind) return null;
  const isShown = (name: string) => asked.includes(name) || name in step.fields;
  const more = kind.fields.filter((field) => !isShown(field.name) && field.type !== "files");

  return (
    <li className={cx(styles.step, isSending(step.kind) && styles.sending)} data-step={step.key}>
      <div className={styles.kind}>
        {result ? <StatusIcon status={result.status} /> : <kind.icon />}
        {kind.label}
      </div>
      <fieldset aria-label={`Step ${number}: ${kind.label}`} className={styles.fields}>
        {kind.fields
          .filter((field) => isShown(field.name))
          .map((field) => (
            <StepField
              key={field.name}
              field={field}
              value={step.fields[field.name]}
              onChange={(value) => {
                setAsked([...new Set([...asked, field.name])]);
                on.onChange(withField(step.fields, field.name, value));
              }}
            />
          ))}
      </fieldset>
      <div className={styles.tools}>
        <IconButton
          size="sm"
          label={`Move step ${number} up`}
          icon={<ArrowUp />}
          aria-disabled={number === 1}
          onClick={() => number > 1 && on.onMove(-1)}
        />
        <IconButton
          size="sm"
          label={`Move step ${number} down`}
          icon={<ArrowDown />}
          aria-disabled={isLast}
          onClick={() => isLast || on.onMove(1)}
        />
        <AddStepMenu
          onAdd={on.onAdd}
          trigger={<IconButton size="sm" label={`Add a step after step ${number}`} icon={<Plus />} />}
        />
        <Menu trigger={<IconButton size="sm" label={`More for step ${number}`} icon={<Ellipsis />} />}>
          {more.map((field) => (
            <MenuItem key={field.name} icon={<Plus />} onSelect={() => setAsked([...asked, field.name])}>
              Add "{field.label}"
            </MenuItem>
          ))}
          {more.length > 0 && <MenuSeparator />}
          <MenuItem icon={<Play />} onSelect={on.onRun}>
            Run up to here
          </MenuItem>
          <MenuItem icon={<Copy />} onSelect={() => on.onAdd(step.kind, step.fields)}>
            Duplicate
          </MenuItem>
          <MenuItem icon={<Trash2 />} danger onSelect={on.onRemove}>
            Remove
          </MenuItem>
        </Menu>
      </div>
      <div className={styles.found}>{children}</div>
    </li>
  );
}

export function AddStepMenu({ trigger, onAdd }: { trigger: ReactElement; onAdd: Props["onAdd"] }) {
  return (
    <Menu trigger={trigger} align="start">
      {Object.entries(KINDS).map(([name, kind]) => (
        <MenuItem key={name} icon={<kind.icon />} hint={name} onSelect={() => onAdd(name, {})}>
          {kind.label}
        </MenuItem>
      ))}
    </Menu>
  );
}
