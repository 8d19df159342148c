export { AgentBar } from "./AgentBar";
export { AgentDialogs } from "./AgentDialogs";
export { AgentNotices } from "./AgentNotices";
export { AgentPicker } from "./AgentPicker";
export { openAgentDialog } from "./dialogs";
export { type Action, useAgentActions } from "./useAgentActions";
export {
  type Agent,
  hasRuntime,
  protocolLabel,
  useAgent,
  useAgentStatus,
  useAgents,
  useChangeAgent,
} from "./useAgents";
export { useHeldByLink } from "./useHeldConversations";
export { Welcome } from "./Welcome";
