export { Inspector, TurnInspector } from "./lazy";
export { WorkerConsole } from "./log/WorkerConsole";
export { AgentExitNotice } from "./setup/AgentExitNotice";
