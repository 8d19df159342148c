import { GitCompareArrows } from "lucide-react";
import { api, conversationPath, type Schemas } from "../../api";
import {
  type Column,
  compareBranches,
  MOST_COLUMNS,
  newColumn,
  type Overrides,
  replaceColumns,
  useCommands,
  useComparison,
  useSession,
} from "../../session";
import { Button, toastFailure } from "../../ui";
import styles from "./CompareButton.module.css";

type Props = { conversationId?: string | null; turnId?: string };

/**
 * A reply that has other branches is compared with those. Otherwise a second column goes beside the conversation,
 * unless the columns that were last open belong to it.
 */
async function compare({ conversationId, turnId }: Props): Promise<void> {
  const path = conversationPath(conversationId ?? "");
  const record = conversationId ? await api.get<Schemas["Conversation"]>(path, { query: { brief: true } }) : null;
  const session = useSession.getState();
  const agentId = record?.agent_id ?? session.agentId;
  if (!agentId) return;
  const parentId = record?.turns.find((turn) => turn.id === turnId)?.parent_id;
  const siblings = record?.turns.filter((turn) => turn.parent_id === parentId).map((turn) => turn.id) ?? [];
  if (record && siblings.length > 1) {
    const others = siblings.filter((id) => id !== turnId).slice(1 - MOST_COLUMNS);
    const turnIds = siblings.filter((id) => id === turnId || others.includes(id));
    return compareBranches(record.id, turnIds);
  }
  const { columns, origin: lastOrigin } = useComparison.getState();
  const origin = record?.id ?? agentId;
  const belongs = (column: Column) => (record ? column.conversationId === record.id : column.agentId === agentId);
  const overrides = (record?.overrides as Overrides | undefined) ?? session.overrides;
  const setup = { agentId, mode: record?.mode ?? session.mode, overrides };
  const first = newColumn(setup, record?.mine ? record.id : null);
  if (origin === lastOrigin || columns.some(belongs)) useComparison.setState({ branches: null });
  else replaceColumns({ columns: [first, newColumn(setup)], origin });
  session.select(null);
  session.setComparing(true);
}

export function CompareButton({ conversationId, turnId }: Props) {
  const comparing = useSession((session) => session.comparing);

  function toggle() {
    if (comparing) useSession.getState().setComparing(false);
    else compare({ conversationId, turnId }).catch(toastFailure);
  }

  if (turnId && comparing) return null;
  return (
    <>
      {!turnId && <PaletteEntry label={comparing ? "Close the comparison" : "Compare side by side"} run={toggle} />}
      <Button
        variant="ghost"
        size={turnId ? "sm" : "md"}
        aria-label="Compare"
        title="Compare side by side"
        aria-pressed={turnId ? undefined : comparing}
        icon={<GitCompareArrows />}
        onClick={toggle}
      >
        <span className={turnId ? styles.onReply : styles.inHeader}>Compare</span>
      </Button>
    </>
  );
}

function PaletteEntry(command: { label: string; run: () => void }) {
  useCommands([command]);
  return null;
}
