import { Columns2 } from "lucide-react";
import { useConversationValue } from "../../live";
import { type Overrides, useCommands, useSession } from "../../session";
import { IconButton } from "../../ui";
import { MOST_COLUMNS, newColumn, useComparison } from "./columns";

type Props = { conversationId?: string | null; turnId?: string };

/** On a reply that has other branches it compares those. Otherwise it sets a second column beside the conversation. */
export function CompareButton({ conversationId, turnId }: Props) {
  const comparing = useSession((session) => session.comparing);
  const record = useConversationValue(conversationId, (conversation) => conversation.record);
  const siblings = useConversationValue(conversationId, ({ turns }) => {
    const parentId = turns.find((turn) => turn.id === turnId)?.parent_id;
    return turns.filter((turn) => turn.parent_id === parentId).map((turn) => turn.id);
  });

  function toggle() {
    const session = useSession.getState();
    const agentId = record?.agent_id ?? session.agentId;
    if (comparing || !agentId) return session.setComparing(false);
    if (conversationId && turnId && siblings.length > 1) {
      const others = siblings.filter((id) => id !== turnId).slice(1 - MOST_COLUMNS);
      const turnIds = siblings.filter((id) => id === turnId || others.includes(id));
      useComparison.setState({ columns: [], branches: { conversationId, turnIds } });
    } else {
      const overrides = (record?.overrides as Overrides | undefined) ?? session.overrides;
      const setup = { agentId, mode: record?.mode ?? session.mode, overrides };
      const first = newColumn(setup, record?.mine ? record.id : null);
      useComparison.setState({ columns: [first, newColumn(setup)], branches: null });
    }
    session.select(null);
    session.setComparing(true);
  }

  useCommands(turnId ? [] : [{ label: comparing ? "Close the comparison" : "Compare side by side", run: toggle }]);
  if (turnId && comparing) return null;
  return (
    <IconButton
      label="Compare"
      tooltip={siblings.length > 1 ? "Compare these branches" : "Compare side by side"}
      size={turnId ? "sm" : "md"}
      aria-pressed={turnId ? undefined : comparing}
      icon={<Columns2 />}
      onClick={toggle}
    />
  );
}
