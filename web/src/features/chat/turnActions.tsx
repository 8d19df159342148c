import { type ComponentProps, createContext, use } from "react";
import type { NewTurn, Turn } from "../../live";
import { Button } from "../../ui";

export interface Actions {
  /** Sends a turn after `parentId`, asking first if that repeats earlier messages. False if it was not sent. */
  send(parentId: string | null, message: NewTurn): Promise<boolean>;
}

export const TurnActions = createContext<Actions>({ send: async () => false });

/** Apart from the actions, so that a turn's start and end redraw only the buttons. */
export const Sending = createContext<"free" | "busy" | "forbidden">("forbidden");

export function SendingButton({ disabled, ...rest }: ComponentProps<typeof Button>) {
  const sending = use(Sending);
  return sending !== "forbidden" && <Button {...rest} disabled={disabled || sending === "busy"} />;
}

/** The same message once more. */
export function again({ input }: Turn): NewTurn {
  return { text: input.text, is_json: !!input.is_json, answers: input.answers ?? [] };
}
