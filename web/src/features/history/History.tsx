import { ListFilter, Search } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { Button, Field, IconButton, Input, Popover, Select, Switch } from "../../ui";
import { useAgents } from "../agents";
import { type Filters, isFiltered, NO_FILTERS, PERIODS } from "./filters";
import styles from "./History.module.css";
import { HistoryList } from "./HistoryList";
import { useConversations } from "./useConversations";

const TYPING_PAUSE_MS = 120;

/** `onOpen` lets a drawer close itself. */
export function History({ onOpen }: { onOpen: () => void }) {
  const [typed, setTyped] = useState("");
  const [query, setQuery] = useState("");
  const [filters, setFilters] = useState(NO_FILTERS);
  const search = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const timer = setTimeout(() => setQuery(typed.trim()), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);

  function clear() {
    setTyped("");
    setFilters(NO_FILTERS);
    search.current?.focus();
  }

  return (
    <>
      <search className={styles.search}>
        <Search />
        <Input
          ref={search}
          type="search"
          aria-label="Search history"
          placeholder="Search history"
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
        />
        <Popover
          label="Filters"
          className={styles.filters}
          trigger={<IconButton label="Filters" size="sm" icon={<ListFilter />} marked={isFiltered(filters)} />}
        >
          <FilterFields filters={filters} onChange={setFilters} />
        </Popover>
      </search>
      <HistoryList query={query} filters={filters} onOpen={onOpen} onClear={clear} />
    </>
  );
}

function FilterFields({ filters, onChange }: { filters: Filters; onChange: (filters: Filters) => void }) {
  const listed = useAgents().data ?? [];
  // Addresses that were never given a name are known only from the conversations with them.
  const seen = useConversations("", NO_FILTERS).entries ?? [];
  const names = new Map([
    ...seen.map((entry) => [entry.agent_id, entry.agent_name] as const),
    ...listed.map((agent) => [agent.id, agent.name] as const),
  ]);
  return (
    <>
      <Field label="Time">
        <Select
          value={filters.time}
          onChange={(event) => onChange({ ...filters, time: event.target.value as Filters["time"] })}
        >
          {Object.entries(PERIODS).map(([value, label]) => (
            <option key={value} value={value}>
              {label}
            </option>
          ))}
        </Select>
      </Field>
      <Field label="Agent">
        <Select value={filters.agentId} onChange={(event) => onChange({ ...filters, agentId: event.target.value })}>
          <option value="">Any agent</option>
          {[...names].map(([id, name]) => (
            <option key={id} value={id}>
              {name}
            </option>
          ))}
        </Select>
      </Field>
      <Switch
        label="Only with a failure"
        checked={filters.failed}
        onChange={(failed) => onChange({ ...filters, failed })}
      />
      {isFiltered(filters) && <Button onClick={() => onChange(NO_FILTERS)}>Clear filters</Button>}
    </>
  );
}
