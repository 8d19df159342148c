export { AttachMenu } from "./AttachMenu";
export { Documents } from "./Documents";
export { DropZone } from "./DropZone";
export { SentFiles } from "./FileChip";
export { useAttachments } from "./useAttachments";
