import { useMutation } from "@tanstack/react-query";
import { useEffect } from "react";
import { api, type Schemas } from "../../api";
import { sendTurn, useConversationValue } from "../../live";
import { useMocks } from "../tests";
import { type Column, changeColumn, type Message } from "./columns";

/** Sends a column's waiting messages, one after another. One that is refused stays, until the user retries. */
export function useDelivery(column: Column) {
  const { key, agentId, mode, overrides, conversationId } = column;
  const mocks = useMocks(agentId);
  const isFree = useConversationValue(
    conversationId,
    ({ status, turns }) => status !== "loading" && turns.every((turn) => turn.status !== "running"),
  );
  const {
    mutate,
    reset,
    status,
    error,
    data: sent,
  } = useMutation({
    async mutationFn(message: Message) {
      let id = conversationId;
      if (!id) {
        id = (await api.post<Schemas["Conversation"]>("/conversations", { agent_id: agentId, mode, overrides })).id;
        changeColumn(key, () => ({ conversationId: id }));
      }
      const turn = await sendTurn(id, { ...message, mocks });
      changeColumn(key, ({ queue }) => ({ queue: queue.filter((each) => each !== message) }));
      return turn;
    },
  });
  const isDrawn = useConversationValue(conversationId, ({ turns }) => !sent || turns.some(({ id }) => id === sent.id));

  const next = isFree && isDrawn && (status === "idle" || status === "success") ? column.queue[0] : undefined;
  useEffect(() => {
    if (next && !started.has(next)) {
      started.add(next);
      mutate(next, { onError: () => started.delete(next) });
    }
  }, [next, mutate]);

  return { error, retry: reset };
}

/** An effect may run twice; a message must go once. */
const started = new WeakSet<Message>();
