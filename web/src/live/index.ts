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
export { refreshConversation } from "./sync";
export type { NewTurn, Part, Step, ToolCallPart, Turn } from "./types";
