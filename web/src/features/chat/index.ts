export { ChatView } from "./ChatView";
export { ConversationLog } from "./ConversationLog";
export { Markdown } from "./markdown/Markdown";
