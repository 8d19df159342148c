import { QueryClient } from "@tanstack/react-query";
import { ApiError } from "./client";

export const queryClient = new QueryClient({
  defaultOptions: {
    // Greenroom is usually on this machine, so it answers also while the browser is offline.
    queries: {
      networkMode: "always",
      staleTime: 5000,
      retry: (failures, error) => failures < 1 && error instanceof ApiError && error.status === 0,
    },
    mutations: { networkMode: "always" },
  },
});
