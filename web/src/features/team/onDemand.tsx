// A laptop has no team, and loads none of these.
import { type ComponentProps, lazy, Suspense } from "react";
import { useTeam } from "../../session";

const Notices = lazy(() => import("./AccountNotices"));
const Offer = lazy(() => import("./OtherTeamOffer"));

export function AccountNotices({ className }: { className?: string }) {
  const team = useTeam();
  return <Suspense>{team && <Notices team={team} className={className} />}</Suspense>;
}

export function OtherTeamOffer(props: ComponentProps<typeof Offer>) {
  return useTeam() ? (
    <Suspense>
      <Offer {...props} />
    </Suspense>
  ) : (
    props.children
  );
}
