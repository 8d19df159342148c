/** This is left out of the folder's index, so that only the lazy views which use it load its library. */
import { Command } from "cmdk";
import { Search } from "lucide-react";
import { type ReactNode, useState } from "react";
import { bestFirst, matching, rank } from "./matching";
import styles from "./SearchList.module.css";

export type Choice = { label: string; run: () => unknown; hint?: string; icon?: ReactNode; group?: string };

type Props = {
  label: string;
  choices: Choice[];
  /** These are listed whatever is typed. */
  actions?: Choice[];
  onDone: () => void;
};

export function SearchList({ label, choices, actions = [], onDone }: Props) {
  const [typed, setTyped] = useState("");
  const found = matching(choices, typed);
  // Enter takes the first line, so an action that is named in full goes above looser matches.
  const actionsFirst = actions.some((action) => rank(action, typed) === 0);
  const groups = [...new Set(found.map((choice) => choice.group))];

  function item(choice: Choice) {
    // The key is not the position, because the selection must stay on its choice if the list grows while it is open.
    const key = JSON.stringify([actions.includes(choice), choice.group, choice.label]);
    const choose = () => {
      onDone();
      choice.run();
    };
    return (
      <Command.Item key={key} value={key} className={styles.item} onSelect={choose}>
        {choice.icon}
        <span>{choice.label}</span>
        {choice.hint && <small>{choice.hint}</small>}
      </Command.Item>
    );
  }

  const actionGroup = actions.length > 0 && (
    <Command.Group className={styles.actions}>{bestFirst(actions, typed).map(item)}</Command.Group>
  );
  return (
    <Command label={label} shouldFilter={false} vimBindings={false} loop className={styles.search}>
      <div className={styles.field}>
        <Search />
        <Command.Input autoFocus placeholder={label} value={typed} onValueChange={setTyped} />
      </div>
      {found.length === 0 && typed && !actionsFirst && <p className={styles.none}>Nothing matches "{typed}".</p>}
      <Command.List className={styles.list}>
        {actionsFirst && actionGroup}
        {groups.map((group) => (
          <Command.Group key={group ?? ""} heading={group}>
            {found.filter((choice) => choice.group === group).map(item)}
          </Command.Group>
        ))}
        {!actionsFirst && actionGroup}
      </Command.List>
    </Command>
  );
}
