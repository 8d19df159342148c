export { type PageName, pageHref, useAddress } from "./address";
export { useAllCommands, useCommands } from "./commands";
export * from "./comparison";
export { PageLink } from "./PageLink";
export { MODES, type Mode, type Overrides, useSession } from "./session";
export { type Me, type Role, TEAM_POLL_MS, type Team, useMe, useRole, useTeam } from "./useMe";
export { useProject } from "./useProject";
