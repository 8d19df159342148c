import { type KeyboardEvent, useEffect, useMemo, useRef } from "react";
import { markOf, type Step, type ToolCallPart, type Turn } from "../../../live";
import { useCommands } from "../../../session";
import { Failure, Input, plural, Select } from "../../../ui";
import { useMatches } from "../queries";
import { foundRows, isRunning } from "../steps";
import { Timeline, type TimelineProps } from "./Timeline";
import styles from "./Timeline.module.css";

const TYPING_PAUSE_MS = 250;

const FILTERS = {
  "Model calls": ({ kind }) => kind === "model",
  Tools: ({ kind }) => kind === "tool",
  Agents: ({ kind }) => kind === "agent",
  Guardrails: ({ kind }) => kind === "guardrail",
  Failed: ({ error }) => !!error,
  Unfinished: (step, turn) => !!step.unfinished || isRunning(step, turn),
  "Mocked or reused": (step, turn) => !!markOf(step, callsByStep(turn).get(step.id)),
  "Content not kept": ({ content_dropped }) => !!content_dropped,
} satisfies Record<string, (step: Step, turn: Turn) => boolean>;

/** `sought` follows `typed` after a pause, since the server reads every prompt for it. */
type Wish = { typed: string; sought: string; filter: keyof typeof FILTERS | "" };
export const NO_WISH: Wish = { typed: "", sought: "", filter: "" };

/** The timeline, under the search and the filter that narrow it. */
export function FoundSteps({ wish, onWish, ...props }: TimelineProps & { wish: Wish; onWish: (wish: Wish) => void }) {
  const { turn, selectedId, onSelect } = props;
  const { typed, sought, filter } = wish;
  const search = useMatches(turn, sought);
  const matches = sought ? search.data?.items : undefined;
  const found = useMemo(() => {
    if (!matches && !filter) return undefined;
    const byStep = matches && new Map(matches.map((match) => [match.step_id, match]));
    const steps = turn.steps.filter(
      (step) => (byStep?.has(step.id) ?? true) && (!filter || FILTERS[filter](step, turn)),
    );
    return new Map(steps.map(({ id }) => [id, byStep?.get(id)]));
  }, [matches, filter, turn]);

  useEffect(() => {
    if (typed.trim() === wish.sought) return;
    const timer = setTimeout(() => onWish({ ...wish, sought: typed.trim() }), typed ? TYPING_PAUSE_MS : 0);
    return () => clearTimeout(timer);
  }, [typed, wish, onWish]);

  const field = useRef<HTMLInputElement>(null);
  useCommands([{ label: "Search the turn's steps", run: () => setTimeout(() => field.current?.select()) }]);

  function onKeyDown(event: KeyboardEvent) {
    const by = { Enter: event.shiftKey ? -1 : 1, ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!by || !found || event.nativeEvent.isComposing) return;
    event.preventDefault();
    const ids = foundRows(turn.steps, found).map(({ step }) => step.id);
    const at = props.follow ? -1 : ids.indexOf(selectedId);
    const next = ids.at((at < 0 ? Math.min(by, 0) : at + by) % ids.length);
    if (next) onSelect(next);
  }

  const isSearching = typed.trim() !== "" && (typed.trim() !== sought || search.isPending || search.isPlaceholderData);
  const dropped = turn.steps.filter(FILTERS["Content not kept"]).length;
  const outcome = found?.size
    ? `${found.size.toLocaleString("en-US")} of ${plural(turn.steps.length, "step")}`
    : `No step matches${sought && ` "${sought}"`}`;
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it only hears the key that is pressed in the controls inside it
    <div
      className={styles.narrowed}
      onKeyDown={(event) => {
        if (event.key !== "/" || event.target === field.current) return;
        event.preventDefault();
        field.current?.select();
      }}
    >
      <div className={styles.finder}>
        <Input
          ref={field}
          type="search"
          aria-label="Search steps"
          placeholder="Search steps and prompts"
          maxLength={500}
          value={typed}
          onChange={(event) => onWish({ ...wish, typed: event.target.value })}
          onKeyDown={onKeyDown}
        />
        <Select
          aria-label="Steps to show"
          value={filter}
          onChange={(event) => onWish({ ...wish, filter: event.target.value as Wish["filter"] })}
        >
          <option value="">All steps</option>
          {Object.keys(FILTERS).map((name) => (
            <option key={name}>{name}</option>
          ))}
        </Select>
        {(found || isSearching) && !(sought && search.isError) && (
          <p className={styles.count}>
            <span role="status">
              {isSearching ? "Searching…" : outcome}
              {sought && !isSearching && dropped > 0 && `. The content of ${plural(dropped, "step")} was not kept.`}
            </span>
            <button
              type="button"
              onClick={() => {
                onWish(NO_WISH);
                field.current?.focus();
              }}
            >
              Show all
            </button>
          </p>
        )}
      </div>
      {sought && search.isError && <Failure error={search.error} onRetry={search.refetch} />}
      {found?.size !== 0 && <Timeline {...props} found={found} />}
    </div>
  );
}

const calls = new WeakMap<Turn, Map<string | null, ToolCallPart>>();

function callsByStep(turn: Turn): Map<string | null, ToolCallPart> {
  const known =
    calls.get(turn) ?? new Map(turn.parts.flatMap((part) => (part.kind === "tool_call" ? [[part.step_id, part]] : [])));
  calls.set(turn, known);
  return known;
}
