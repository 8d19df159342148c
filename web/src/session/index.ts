export { type PageName, pageHref, useAddress } from "./address";
export { type Command, useAllCommands, useCommands } from "./commands";
export { type Mode, type Overrides, type Selection, useSession } from "./session";
export { useProject } from "./useProject";
