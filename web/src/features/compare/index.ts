export const CompareView = () => null;
export const CompareButton = (_: { conversationId?: string | null; turnId?: string }) => null;
