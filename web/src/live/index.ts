export { changeConversation, readTurns, sendTurn, showBranch, stopTurn } from "./actions";
export { branchThrough, siblingsOf } from "./branches";
export {
  useBranch,
  useConversation,
  useConversationValue,
  useLink,
  useNotices,
  useRunningTurnId,
  useTurnActivity,
} from "./hooks";
export type { LiveConversation } from "./store";
export { refreshConversation } from "./sync";
export type { ConversationRecord, NewTurn, Notice, Part, Step, ToolCallPart, Turn } from "./types";
