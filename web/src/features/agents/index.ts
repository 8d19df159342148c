import { lazy } from "react";

export { AgentDialogs } from "./AgentDialogs";
export { AgentNotices } from "./AgentNotices";
export { AgentBar } from "./bar/AgentBar";
export { AgentPicker } from "./bar/AgentPicker";
export { openAgentDialog } from "./dialogs";
export { mcpServerPath, useIssuer } from "./mcp/useIssuer";
export { RestartButton } from "./ProcessButtons";
export { Traceback } from "./Traceback";
export { type Action, useAgentActions } from "./useAgentActions";
export { useAgentProcess } from "./useAgentProcess";
export {
  type Agent,
  hasRuntime,
  protocolLabel,
  useAgent,
  useAgentStatus,
  useAgents,
  useChangeAgent,
  useIsAgentGone,
} from "./useAgents";
export { useHeldByLink } from "./useHeldConversations";
export { Welcome } from "./Welcome";

export const CredentialsDialog = lazy(async () => ({
  default: (await import("./mcp/CredentialsDialog")).CredentialsDialog,
}));
export const McpServers = lazy(async () => ({ default: (await import("./mcp/McpServers")).McpServers }));
export const AgentGone = lazy(() => import("./AgentGone"));
