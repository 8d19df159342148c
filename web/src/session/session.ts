/** Holds what this tab has open. Features share state through it instead of importing one another. */
import { create } from "zustand";
import { api, queryClient, type Schemas } from "../api";
import { recall, remember } from "../ui";
import { goTo, type PageName, pageHref, useAddress } from "./address";

export type Mode = "agent" | "model";
export type Selection = { turnId: string; stepId: string | null };
export type Overrides = Schemas["Overrides"];

export const MODES: { value: Mode; label: string }[] = [
  { value: "agent", label: "Agent" },
  { value: "model", label: "Model" },
];

type Session = {
  agentId: string | null;
  /** Null in a new chat, until something needs it stored. */
  conversationId: string | null;
  /** The open conversation was a new chat in this tab, until something needed it stored. */
  justStored: boolean;
  mode: Mode;
  /** The next conversation is created with these. An open conversation has its own, in its record. */
  overrides: Overrides;
  selection: Selection | null;
  /** A turn for the chat to bring into view. Each request is a new object. */
  jump: { turnId: string } | null;
  inspectorOpen: boolean;
  comparing: boolean;
  /** New chats are counted, so that asking for one is noticed even when a new chat is already open. */
  newChats: number;
  /** Another agent or mode also clears the overrides, unless some are given. */
  newChat(next?: { agentId?: string | null; mode?: Mode; overrides?: Overrides }): void;
  openConversation(id: string, turnId?: string): void;
  /** The open conversation's id. It is made first if need be. */
  ensureConversation(): Promise<string>;
  /** Choosing something also opens the inspector. */
  select(selection: Selection | null): void;
  navigate(page: PageName, query?: Record<string, string | null | undefined>, options?: { replace?: boolean }): void;
  setOverrides(overrides: Overrides): void;
  setInspectorOpen(open: boolean): void;
  setComparing(comparing: boolean): void;
};

const REMEMBERED_SELECTIONS = 50;
const isWide = () => globalThis.innerWidth >= 800;
const selections = () => recall<[string, Selection][]>("selections", []);

function showing(conversationId: string | null) {
  const selection = selections().find(([id]) => id === conversationId)?.[1] ?? null;
  return { conversationId, justStored: false, selection, jump: null };
}

let creating: Promise<string> | null = null;

export const useSession = create<Session>((set, get) => ({
  ...showing(useAddress.getState().query.chat ?? null),
  agentId: null,
  mode: recall<Mode>("mode", "agent"),
  overrides: {},
  inspectorOpen: isWide() && recall("inspector", true),
  comparing: false,
  newChats: 0,

  newChat({ agentId = get().agentId, mode = get().mode, overrides } = {}) {
    const kept = agentId === get().agentId && mode === get().mode ? get().overrides : {};
    if (mode !== get().mode) remember("mode", mode);
    creating = null;
    set({
      ...showing(null),
      agentId,
      mode,
      overrides: overrides ?? kept,
      comparing: false,
      newChats: get().newChats + 1,
    });
    goTo(pageHref("playground"));
  },

  openConversation(id, turnId) {
    creating = null;
    const target = turnId ? { jump: { turnId }, selection: { turnId, stepId: null } } : {};
    set({ ...showing(id), ...target, comparing: false });
    goTo(pageHref("playground", { chat: id }));
  },

  async ensureConversation() {
    const { conversationId, agentId, mode, overrides } = get();
    if (conversationId) return conversationId;
    if (creating) return creating;
    if (!agentId) throw new Error("Select an agent to start chatting");
    const attempt: Promise<string> = api
      .post<Schemas["Conversation"]>("/conversations", { agent_id: agentId, mode, overrides })
      .then(({ id }) => {
        void queryClient.invalidateQueries({ queryKey: ["history"] });
        // The user may have moved on while it was being made.
        if (creating !== attempt) return id;
        set({ conversationId: id, justStored: true });
        if (useAddress.getState().page === "playground") goTo(pageHref("playground", { chat: id }), true);
        return id;
      })
      .finally(() => {
        if (creating === attempt) creating = null;
      });
    creating = attempt;
    return attempt;
  },

  select(selection) {
    const { conversationId } = get();
    const others = selections().filter(([id]) => id !== conversationId);
    const own = selection && conversationId ? [[conversationId, selection]] : [];
    remember("selections", [...own, ...others].slice(0, REMEMBERED_SELECTIONS));
    set({ selection });
    if (selection) get().setInspectorOpen(true);
  },

  navigate(page, query, { replace = false } = {}) {
    goTo(pageHref(page, query ?? (page === "playground" ? { chat: get().conversationId } : {})), replace);
  },

  setOverrides: (overrides) => set({ overrides }),
  setComparing: (comparing) => set({ comparing }),
  setInspectorOpen(inspectorOpen) {
    if (isWide()) remember("inspector", inspectorOpen);
    set({ inspectorOpen });
  },
}));

// A new chat's address names no agent, so its setup is kept for Back and Forward. Overrides may hold secrets.
let newChatOverrides: Overrides = {};
useSession.subscribe(({ conversationId, agentId, mode, overrides }) => {
  if (conversationId || !agentId) return;
  newChatOverrides = overrides;
  remember("newChat", { agentId, mode }, "tab");
});

// The browser's Back and Forward change the address first.
useAddress.subscribe(({ page, query }) => {
  const id = query.chat ?? null;
  if (page !== "playground" || id === useSession.getState().conversationId) return;
  creating = null;
  useSession.setState({ ...showing(id), ...(!id && { ...recall("newChat", {}, "tab"), overrides: newChatOverrides }) });
});

// Narrowing the window must not put the inspector over the chat, nor widening it lose the pane.
globalThis.matchMedia?.("(min-width: 800px)").addEventListener("change", ({ matches }) => {
  useSession.setState({ inspectorOpen: matches && recall("inspector", true) });
});
