export { type PageName, pageHref, useAddress } from "./address";
export { useAllCommands, useCommands } from "./commands";
export { type Mode, type Overrides, useSession } from "./session";
export { useProject } from "./useProject";
