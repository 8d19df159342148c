export { type Agent, type AgentChanges, useAgent, useAgentStatus, useAgents, useChangeAgent } from "./useAgents";
