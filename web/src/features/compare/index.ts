import { lazy } from "react";

export { CompareButton } from "./CompareButton";
export const CompareView = lazy(async () => ({ default: (await import("./CompareView")).CompareView }));
