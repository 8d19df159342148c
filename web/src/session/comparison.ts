/** Holds what is being compared. It belongs to the tab, and survives closing Compare and a reload. */
import { create } from "zustand";
import { parseJson, stringifyJson } from "../api";
import { randomId, recall, remember } from "../ui";
import { type Mode, type Overrides, useSession } from "./session";

export const MOST_COLUMNS = 4;

/** A file is one that was just chosen, or one that another column's conversation has stored. */
export type QueuedMessage = {
  text: string;
  is_json?: boolean;
  based_on?: string;
  files: (File | { id: string; name: string })[];
  /** The names of chosen files that a reload has dropped. */
  lostFiles?: string[];
};
export type ColumnSetup = { agentId: string; mode: Mode; overrides: Overrides };
export type Column = ColumnSetup & {
  key: string;
  /** Null until its first message. */
  conversationId: string | null;
  /** Messages that wait for this column's running turn. No other column waits with them. */
  queue: QueuedMessage[];
  /** Messages that were still waiting at a Stop or a reload. */
  held?: QueuedMessage[];
};

type Comparison = {
  columns: Column[];
  /** The conversation that the columns were started from, or the agent if it was a new chat. */
  origin: string | null;
  /** The comparison that this one replaced. */
  earlier: Pick<Comparison, "columns" | "origin"> | null;
  /** Branches of one conversation, which are only read. They are shown instead of the columns. */
  branches: { conversationId: string; turnIds: string[] } | null;
};

const NOTHING: Comparison = { columns: [], origin: null, earlier: null, branches: null };

/** Takes a column's waiting messages out of its queue. They then go only if the user says so. */
export function withQueueHeld(column: Column): Column {
  return { ...column, queue: [], held: [...(column.held ?? []), ...column.queue] };
}

/** A waiting message may go out just before a reload, and must not go twice. A chosen file cannot be stored. */
function storable(column: Column): Column {
  const held = withQueueHeld(column).held?.map(({ files, lostFiles = [], ...message }) => ({
    ...message,
    files: files.filter((file) => !(file instanceof File)),
    lostFiles: [...lostFiles, ...files.filter((file) => file instanceof File).map(({ name }) => name)],
  }));
  return { ...column, queue: [], held };
}

const { closed, ...restored } = parseJson(recall("comparison", "{}", "tab")) as Partial<
  Comparison & { closed: boolean }
>;

export const useComparison = create<Comparison>(() => ({ ...NOTHING, ...restored }));

function keep(): void {
  const { columns, earlier, ...rest } = useComparison.getState();
  const kept = {
    ...rest,
    columns: columns.map(storable),
    earlier: earlier && { ...earlier, columns: earlier.columns.map(storable) },
    closed: !useSession.getState().comparing,
  };
  remember("comparison", stringifyJson(kept), "tab");
}

if (!closed && (restored.columns?.length || restored.branches)) useSession.getState().setComparing(true);
useComparison.subscribe(keep);
useSession.subscribe((now, before) => now.comparing !== before.comparing && keep());

/** Shows these columns. The ones that they replace can be brought back. */
export function replaceColumns(next: Pick<Comparison, "columns" | "origin">): void {
  useComparison.setState(({ columns, origin }) => ({
    ...next,
    earlier: columns.length ? { columns: columns.map(withQueueHeld), origin } : null,
    branches: null,
  }));
}

export function newColumn({ agentId, mode, overrides }: ColumnSetup, conversationId: string | null = null): Column {
  return { key: randomId(), agentId, mode, overrides, conversationId, queue: [] };
}

export function setColumns(change: (columns: Column[]) => Column[]): void {
  useComparison.setState((comparison) => ({ columns: change(comparison.columns) }));
}

export function changeColumn(key: string, change: (column: Column) => Partial<Column>): void {
  setColumns((all) => all.map((column) => (column.key === key ? { ...column, ...change(column) } : column)));
}

export function compareBranches(conversationId: string, turnIds: string[]): void {
  useComparison.setState({ branches: { conversationId, turnIds } });
  useSession.getState().select(null);
  useSession.getState().setComparing(true);
}
