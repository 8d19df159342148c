import { useQuery } from "@tanstack/react-query";
import { api, type Page, type Schemas } from "../../../api";
import { useBranch } from "../../../live";
import { useSession } from "../../../session";
import { sampleOf } from "./sample";

/** What the agent sent in the open conversation's last turn, or "". */
export function useLastReply(): string {
  const turnId = useBranch(useSession((session) => session.conversationId)).findLast(
    ({ status }) => status !== "running",
  )?.id;
  const sample = useQuery({
    queryKey: ["sample", turnId],
    queryFn: async () => sampleOf((await api.get<Page<Schemas["Exchange"]>>(`/turns/${turnId}/wire`)).items),
    enabled: !!turnId,
  });
  return sample.data ?? "";
}
