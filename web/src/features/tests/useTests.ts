import { useInfiniteQuery, useMutation, useQuery } from "@tanstack/react-query";
import { useEffect } from "react";
import { api, type Page, queryClient, type Schemas } from "../../api";
import { useSession } from "../../session";

export type TestText = Schemas["TestText"];
export type TestDraft = Schemas["TestDraft"];
export type TestListing = Schemas["TestListing"];
export type Run = Schemas["Run"];
export type RunRecord = Schemas["RunRecord"];
export type RunCase = Schemas["RunCase"];
export type StepResult = Schemas["StepResult"];
export type NewRun = Partial<Schemas["NewRun"]>;
/** One turn of one result. From a grid's cell, a `turn` of -1 means the one that failed, or else the last. */
export type TracePlace = {
  runId: string;
  position: number;
  turn: number;
  from?: { title: string; cell: Schemas["Cell"] };
};

// Files are also changed in editors, and runs also come from the command line.
const POLL_MS = 5000;
const POLL_WHILE_RUNNING_MS = 300;

const refresh = (...keys: string[]) => queryClient.invalidateQueries({ queryKey: ["tests", ...keys] });

export function useTestList() {
  return useQuery({
    queryKey: ["tests", "list"],
    queryFn: async () => (await api.get<Page<TestListing>>("/tests")).items,
    refetchInterval: POLL_MS,
    staleTime: 0,
  });
}

export function useTestFile(path: string) {
  return useQuery({
    queryKey: ["tests", "file", path],
    queryFn: () => api.get<TestText>("/tests/file", { query: { path } }),
    refetchInterval: POLL_MS,
    gcTime: 0,
  });
}

export function useTestDraft(conversationId: string, upToTurnId?: string) {
  return useQuery({
    queryKey: ["test-draft", conversationId, upToTurnId],
    queryFn: () => api.get<TestDraft>(`/conversations/${conversationId}/test-draft`, { query: { up_to: upToTurnId } }),
    staleTime: Number.POSITIVE_INFINITY,
    gcTime: 0,
  });
}

export function previewTest(edit: { path: string; text: string; outline?: unknown }) {
  return api.post<TestText>("/tests/preview", edit);
}

export async function saveTest(test: Schemas["TestToSave"]) {
  return noteSaved(await api.put<TestText>("/tests/file", test));
}

/** Saves the test too. */
export async function saveTable(test: Partial<Schemas["TableToSave"]>) {
  return noteSaved(await api.put<TestText>("/tests/table", test));
}

async function noteSaved(saved: TestText) {
  await queryClient.cancelQueries({ queryKey: ["tests", "file", saved.path] });
  queryClient.setQueryData(["tests", "file", saved.path], saved);
  // Runs are refetched too, because a run of the text that was just saved now counts as a run of the saved test.
  void Promise.all([refresh("list"), refresh("runs"), refresh("run")]);
  return saved;
}

export async function deleteTest(path: string) {
  await api.delete("/tests/file", { query: { path } });
  await refresh("list");
}

export async function startRun(wanted: NewRun) {
  const run = await api.post<Run>("/test-runs", wanted);
  queryClient.setQueryData(["tests", "run", run.id], run);
  void refresh("runs");
  return run;
}

/** Starts a run and opens its report. */
export function useStartRun() {
  return useMutation({
    mutationFn: startRun,
    onSuccess: (run) => useSession.getState().navigate("tests", { run: run.id }),
  });
}

export function useRuns() {
  return useInfiniteQuery({
    queryKey: ["tests", "runs"],
    queryFn: ({ pageParam }) => api.get<Page<RunRecord>>("/test-runs", { query: { cursor: pageParam } }),
    initialPageParam: "",
    getNextPageParam: (page) => page.next_cursor,
    refetchInterval: POLL_MS,
    staleTime: 0,
  });
}

export function useRun(id: string | undefined) {
  const run = useQuery({
    queryKey: ["tests", "run", id],
    queryFn: () => api.get<Run>(`/test-runs/${encodeURIComponent(id ?? "")}`, { query: { brief: true } }),
    enabled: !!id,
    refetchInterval: ({ state: { data } }) =>
      data?.status === "running" && Math.min(POLL_WHILE_RUNNING_MS + data.total / 10, 700),
  });
  const status = run.data?.status;
  useEffect(() => {
    if (status && status !== "running") void Promise.all([refresh("list"), refresh("runs")]);
  }, [status]);
  return run;
}

export function useCaseResult(runId: string | undefined, position: number) {
  return useQuery({
    queryKey: ["tests", "case", runId, position],
    queryFn: () => api.get<Schemas["CaseResult"]>(`/test-runs/${runId}/cases/${position}`, { query: { brief: true } }),
    enabled: !!runId,
    staleTime: Number.POSITIVE_INFINITY,
  });
}

export function stopRun(id: string) {
  return api.post(`/test-runs/${id}/cancel`);
}

export async function deleteRun(id: string) {
  await api.delete(`/test-runs/${id}`);
  await refresh("runs");
}
