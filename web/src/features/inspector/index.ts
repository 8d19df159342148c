export const Inspector = () => null;
export const TurnInspector = (_: { turn: unknown }) => null;
export const AgentExitNotice = () => null;
export const WorkerConsole = () => null;
