import { useState } from "react";
import { type Team, useMe } from "../../session";
import { Button, Notice, useRemembered } from "../../ui";
import { When } from "./page/components";
import { LinkSingleSignOn, NewToken } from "./page/Tokens";
import { useTeamList } from "./page/useTeamData";

type Props = { team: Team; className?: string };

export default function AccountNotices({ team, className }: Props) {
  return (
    <>
      <WayBack className={className} />
      <Recoveries className={className} />
      {team.credits === 0 && team.role !== "viewer" && (
        <Notice tone="amber" className={className}>
          The credits of {team.name} are used up. Only the server's operator can add more, with{" "}
          <code>greenroom credits set</code>.
        </Notice>
      )}
    </>
  );
}

/** An invitation signs in only once, so its session is the member's one chance to get a lasting way in. */
function WayBack({ className }: Omit<Props, "team">) {
  const needsToken = useMe().data?.needs_token;
  const [making, setMaking] = useState(false);
  return (
    <>
      {needsToken && (
        <Notice tone="amber" className={className}>
          Your invitation is used up. To sign in again, you need a way in of your own. <LinkSingleSignOn size="sm" />{" "}
          <Button size="sm" onClick={() => setMaking(true)}>
            Make my token
          </Button>
        </Notice>
      )}
      {making && <NewToken initialName="Sign-in" onClose={() => setMaking(false)} />}
    </>
  );
}

/** Only this browser remembers a dismissal, so whoever used the invitation cannot hide it from the member. */
function Recoveries({ className }: Omit<Props, "team">) {
  const myId = useMe().data?.id;
  const [seen, setSeen] = useRemembered<string[]>("recoveries", []);
  const unseen = useTeamList("recoveries").data?.filter(({ id, user_id }) => user_id === myId && !seen.includes(id));
  if (!unseen?.length) return null;
  const dismiss = (
    <Button size="sm" onClick={() => setSeen([...seen, ...unseen.map(({ id }) => id)])}>
      That was me
    </Button>
  );
  return (
    <Notice className={className} action={dismiss}>
      {unseen.map(({ id, admin, used_at }) => (
        <p key={id}>
          An invitation from {admin} was used to sign in as you (<When moment={used_at} />
          ).
        </p>
      ))}
      If that was not you, your conversations may have been read: tell the server's operator.
    </Notice>
  );
}
