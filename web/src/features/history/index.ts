export { History } from "./History";
export { discardConversation, exportConversation, importConversation, refreshHistory } from "./useConversations";
