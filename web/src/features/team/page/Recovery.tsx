import { useState } from "react";
import { Button, CopyLine, FormDialog } from "../../../ui";
import { Intro, ResultDialog, Row, When } from "./components";
import { useRestoreAccess, useTeamList } from "./useTeamData";

export function RestoreAccess({ id, name }: { id: string; name: string }) {
  const [open, setOpen] = useState(false);
  const restore = useRestoreAccess();
  function close() {
    setOpen(false);
    restore.reset();
  }
  return (
    <>
      <Button variant="ghost" size="sm" aria-label={`Restore access of ${name}`} onClick={() => setOpen(true)}>
        Restore access
      </Button>
      {open && !restore.data && (
        <FormDialog
          title={`Restore the access of ${name}?`}
          description="For a lost token, or when single sign-on does not know them. You get an invitation to send them."
          submitLabel="Make the invitation"
          change={restore}
          onSubmit={() => restore.mutate(id)}
          onClose={close}
        >
          <p>
            It opens their private conversations in this team. Once it is used, their API tokens and tool authorizations
            here end, and the whole team can see that it was used and that you made it.
          </p>
        </FormDialog>
      )}
      {restore.data && (
        <ResultDialog
          title={`Send this to ${name}`}
          description="It works once, within a day, so do not try it yourself. It is not shown again."
          onClose={close}
        >
          <CopyLine text={restore.data.token} label="Copy invitation" />
        </ResultDialog>
      )}
    </>
  );
}

export function RestoredAccess() {
  const recoveries = useTeamList("recoveries").data;
  if (!recoveries?.length) return null;
  return (
    <>
      <Intro>Each time that an invitation restored someone's access. Nobody can delete these entries.</Intro>
      <ul aria-label="Restored access">
        {recoveries.map(({ id, user, admin, used_at }) => (
          <Row
            key={id}
            name={user}
            detail={
              <>
                invited by {admin}, used <When moment={used_at} />
              </>
            }
          />
        ))}
      </ul>
    </>
  );
}
