export const ChatView = () => null;
export const ConversationLog = (_: { conversationId: string }) => null;
export const Markdown = (_: { text: string }) => null;
