export { ChatView } from "./ChatView";
export { ConversationLog } from "./ConversationLog";
