import { lazy } from "react";

export { AuthGate } from "./AuthGate";
export { CreditBalance } from "./CreditBalance";
export { AccountNotices, OtherTeamOffer } from "./onDemand";
export { ShareButton } from "./ShareButton";
export { TeamSwitcher } from "./TeamSwitcher";

export const TeamPage = lazy(() => import("./page/TeamPage"));
