export function Inspector() {
  return null;
}

export function TurnInspector(_: { turn: unknown }) {
  return null;
}

export function AgentExitNotice() {
  return null;
}
