export { Composer, type ComposerHandle, type Outgoing } from "./Composer";
export { moveDraft, readDraft } from "./drafts";
export { looksLikeJson } from "./jsonInput";
export { MessageEditor } from "./MessageEditor";
