export interface Outgoing {
  text: string;
  is_json: boolean;
}

export const Composer = (_: {
  onSend: (message: Outgoing) => Promise<unknown>;
  onStop: () => void;
  running: boolean;
  draftKey: string;
  disabledReason?: string;
}) => null;
