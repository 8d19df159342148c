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
    async queryFn() {
      const last = (await api.get<Page<Schemas["BriefExchange"]>>(`/turns/${turnId}/exchanges`)).items.at(-1);
      if (!last) return "";
      const query = { exchange_id: last.id };
      return sampleOf([
        { frames: (await api.get<Page<Schemas["Frame"]>>(`/turns/${turnId}/frames`, { query })).items },
      ]);
    },
    enabled: !!turnId,
  });
  return sample.data ?? "";
}
