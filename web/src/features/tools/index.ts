export const ToolAuthorizations = (_: { conversationId: string | null; agentId: string | null }) => null;
export const McpServersEditor = (_: { agent: unknown }) => null;
