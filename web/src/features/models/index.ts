import { lazy } from "react";

export { ModeSwitch } from "./ModeSwitch";
export { OpenInModelModeButton } from "./OpenInModelModeButton";
export const ModelPanel = lazy(async () => ({ default: (await import("./ModelPanel")).ModelPanel }));
export const ModelSettings = lazy(async () => ({ default: (await import("./ModelSettings")).ModelSettings }));
