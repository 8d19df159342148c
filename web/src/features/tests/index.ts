export const ExportTestButton = (_: { conversationId: string | null; upToTurnId?: string }) => null;
export const TestsPage = () => null;
export const MocksButton = (_: { agentId: string | null }) => null;
export const useMocks = (_agentId: string | null): Record<string, never> => ({});
