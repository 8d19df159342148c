export const ModeSwitch = () => null;
export const ModelPanel = () => null;
export const OpenInModelModeButton = (_: { step: unknown; turn: unknown }) => null;
