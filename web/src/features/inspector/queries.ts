import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { createContext, use } from "react";
import { agentPath, api, type Page, queryClient, type Schemas } from "../../api";
import type { Step, Turn } from "../../live";

export type Exchange = Schemas["BriefExchange"];
export type Frame = Schemas["Frame"];
export type Match = Schemas["StepMatch"];
export type CallSummary = Schemas["CallSummary"];
export type ModelCall = Schemas["ModelCall"];
export type Message = Schemas["ModelMessage"];
export type Block = Message["blocks"][number];
export type UnassignedCall = Schemas["UnassignedCall"];

const WIRE_POLL_MS = 700;
const TURN_POLL_MS = 2000;
const FRAME_CHARS = 300;
const UNASSIGNED_POLL_MS = 5000;
// Prompts can be megabytes, so those that are no longer shown leave the cache soon.
const SHORT_CACHE = { gcTime: 30_000 };

/** Set around a turn of a test's result, which the server finds by its run. */
export const WithinResult = createContext<{ run_id: string; position: number } | undefined>(undefined);

/** The page has only briefs, so these are fetched when they are opened, and again whenever the step changes. */
function useOfStep<T>(turnId: string, step: Step, suffix: string, enabled: boolean) {
  const query = use(WithinResult);
  const { id, source, duration_ms, error, content_dropped } = step;
  const path = `/turns/${turnId}/steps/${encodeURIComponent(id)}${suffix}`;
  return useQuery({
    queryKey: ["inspector", path, source, duration_ms, error, content_dropped],
    queryFn: ({ signal }) => api.get<T>(path, { query, signal }),
    enabled,
    placeholderData: (last, lastQuery) => (lastQuery?.queryKey[1] === path ? last : undefined),
    ...SHORT_CACHE,
  });
}

export function useWholeStep(turnId: string, step: Step, enabled = true) {
  return useOfStep<Step>(turnId, step, "", enabled);
}

export function useWholeCall(turnId: string, step: Step, enabled = true) {
  return useOfStep<ModelCall>(turnId, step, "/call", enabled);
}

export function useCallSummary(turnId: string, step: Step) {
  return useOfStep<CallSummary>(turnId, step, "/summary", step.kind === "model");
}

/** A running turn is asked again from time to time, and not at each of its steps. */
function useOfTurn<T>(turn: Turn, suffix: string, asked: Record<string, string>, enabled: boolean) {
  const query = { ...use(WithinResult), ...asked };
  const path = `/turns/${turn.id}${suffix}`;
  const running = turn.status === "running";
  return useQuery({
    queryKey: ["inspector", path, asked, running || turn.steps.length],
    queryFn: ({ signal }) => api.get<T>(path, { query, signal }),
    enabled,
    refetchInterval: running && TURN_POLL_MS,
    placeholderData: (last, lastQuery) => (lastQuery?.queryKey[1] === path ? last : undefined),
    ...SHORT_CACHE,
  });
}

export function useOutcomes(turn: Turn, enabled = true) {
  return useOfTurn<Record<string, string>>(turn, "/outcomes", {}, enabled).data;
}

export function useMatches(turn: Turn, q: string) {
  return useOfTurn<Page<Match>>(turn, "/steps", { q }, q !== "");
}

export function useConversationOf(turnId: string | undefined) {
  return useQuery({
    queryKey: ["inspector", "conversation-of", turnId],
    queryFn: async () => (await api.get<Turn>(`/turns/${turnId}?brief=true`)).conversation_id,
    enabled: !!turnId,
    staleTime: Infinity,
  });
}

export function useExchanges(turn: Turn) {
  return useQuery({
    queryKey: ["inspector", "exchanges", turn.id, turn.status],
    queryFn: async ({ signal }) => (await api.get<Page<Exchange>>(`/turns/${turn.id}/exchanges`, { signal })).items,
    refetchInterval: turn.status === "running" && WIRE_POLL_MS,
    placeholderData: keepPreviousData,
    ...SHORT_CACHE,
  });
}

/** The start of each of an exchange's first frames. */
export function useFrames(turnId: string, { id, frame_count }: Exchange, most: number) {
  const query = { exchange_id: id, limit: Math.min(most, frame_count), chars: FRAME_CHARS };
  return useQuery({
    queryKey: ["inspector", "frames", turnId, query],
    queryFn: async ({ signal }) => (await api.get<Page<Frame>>(`/turns/${turnId}/frames`, { query, signal })).items,
    placeholderData: keepPreviousData,
    ...SHORT_CACHE,
  });
}

/** An exchange's request body, or else the frame at this index. */
export function useWireBody(turnId: string, { id, body_chars }: Exchange, frame?: number) {
  const query = { exchange_id: id, frame };
  return useQuery({
    queryKey: ["inspector", "body", turnId, query, body_chars],
    queryFn: async ({ signal }) =>
      (await api.get<Schemas["WireBody"]>(`/turns/${turnId}/body`, { query, signal })).text,
    ...SHORT_CACHE,
  });
}

/** The address is based on the page's own, because behind a proxy the server does not know its public address. */
export function useTapAddress(agentId: string) {
  return useQuery({
    queryKey: ["inspector", "address", agentId],
    queryFn: async () => {
      const { url } = await api.get<Schemas["TracingAddress"]>(`${agentPath(agentId)}/tracing`);
      return new URL(url.slice(url.lastIndexOf("tap/grt_")), document.baseURI).href;
    },
  });
}

export function useUnassignedCalls() {
  return useQuery({
    queryKey: ["inspector", "unassigned"],
    queryFn: async () => (await api.get<Page<UnassignedCall>>("/unassigned-calls")).items,
    refetchInterval: UNASSIGNED_POLL_MS,
  });
}

export function useUnassignedCall(step: Step) {
  return useQuery({
    queryKey: ["inspector", "unassigned-call", step.id, step.duration_ms],
    async queryFn() {
      const { request, response, error } = await api.get<Step>(`/unassigned-calls/${step.id}`);
      return { request, response, error, call: await api.post<ModelCall>("/model-calls", { request, response }) };
    },
    ...SHORT_CACHE,
  });
}

export function useClearUnassigned() {
  return useMutation({
    mutationFn: () => api.delete("/unassigned-calls"),
    onSuccess: () => queryClient.invalidateQueries({ queryKey: ["inspector", "unassigned"] }),
  });
}
