import { History } from "lucide-react";
import { useProject } from "../../../session";
import { Button, Dialog, Failure, Notice, Skeleton } from "../../../ui";
import { EditorActions, EditorStatus } from "../canvas/EditorActions";
import { EditorBody } from "../canvas/EditorBody";
import { useEditor } from "../canvas/useEditor";
import { type TestDraft, useTestDraft } from "../useTests";

const TITLE = "Export Session as Test Case";

type Props = { conversationId: string; upToTurnId: string; onClose: () => void };

export default function ExportDialog({ conversationId, upToTurnId, onClose }: Props) {
  const draft = useTestDraft(conversationId, upToTurnId);
  if (draft.data) return <Drafted draft={draft.data} turnId={upToTurnId} onClose={onClose} />;
  if (!draft.isError) return null;
  return (
    <Dialog title={TITLE} onOpenChange={onClose}>
      {draft.isFetching ? (
        <Skeleton label="Drafting the test" />
      ) : (
        <Failure error={draft.error} onRetry={draft.refetch} />
      )}
    </Dialog>
  );
}

function Drafted({ draft, turnId, onClose }: { draft: TestDraft; turnId: string; onClose: () => void }) {
  const editor = useEditor(draft, `turn ${turnId}`, undefined, draft.has_recording ? turnId : undefined);
  const onLaptop = useProject().data?.name != null;
  const canReplay = draft.has_recording && !!editor.saved && !editor.dirty;
  return (
    <Dialog
      title={TITLE}
      description={
        onLaptop && editor.saved && !editor.dirty ? (
          <>
            {draft.has_recording ? "The test and its recording are" : "The file is"} in your project. Run it in a
            terminal or in CI with <code>greenroom test{draft.has_recording && " --replay"}</code>.
          </>
        ) : (
          "The expected values are what the agent did. Where it was wrong, correct them here."
        )
      }
      size="lg"
      keepsInput
      onOpenChange={onClose}
      // A live run repeats what the tools do, so it is not left to a stray Enter.
      onSubmit={() => (canReplay ? editor.replay() : draft.has_recording ? editor.save() : editor.run())}
      footer={
        <>
          <EditorStatus editor={editor} />
          {canReplay && (
            <Button icon={<History />} disabled={editor.running} onClick={editor.replay}>
              Replay
            </Button>
          )}
          <EditorActions editor={editor} />
        </>
      }
    >
      {draft.note && <Notice>{draft.note}</Notice>}
      <EditorBody editor={editor} />
    </Dialog>
  );
}
