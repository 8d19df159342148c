import { lazy } from "react";

export { ExportTestButton } from "./ExportTestButton";
export { MocksButton } from "./mocks/MocksButton";
export { useMocks } from "./mocks/useMocks";

export const TestsPage = lazy(() => import("./TestsPage"));
