export { AttachMenu } from "./AttachMenu";
export { Documents } from "./Documents";
export { DropZone } from "./DropZone";
export { SentFiles } from "./FileChip";
export { HeldFiles, useHeldFiles } from "./HeldFiles";
export { copyOf, erase, uploadAndRead } from "./requests";
export { useAttachments } from "./useAttachments";
