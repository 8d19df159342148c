import { lazy, type ReactNode, Suspense, useEffect, useState } from "react";
import { ApiError, onUnauthorized } from "../../api";
import { useLink } from "../../live";
import { refreshMe, useMe } from "./useMe";

const SignIn = lazy(() => import("./SignIn"));

/** The app starts at once, beside the question of who is here, so that a laptop waits for nothing. */
export function AuthGate({ children }: { children: ReactNode }) {
  const me = useMe();
  const [refused, setRefused] = useState(false);
  if (!refused && me.error instanceof ApiError && me.error.status === 401) setRefused(true);
  const identity = me.data && `${me.data.id} ${me.data.teams[0]?.id}`;
  const [first, setFirst] = useState(identity);
  if (identity && !first) setFirst(identity);
  const isSomeoneElse = identity !== first;
  const isBack = refused && me.isSuccess;

  // A new page, so that nothing which was loaded for one person or team is shown to the next.
  useEffect(() => {
    if (isSomeoneElse) location.assign(location.pathname);
    else if (isBack) location.reload();
  }, [isSomeoneElse, isBack]);

  useEffect(() => (refused ? undefined : onUnauthorized(refreshMe)), [refused]);

  if (refused) {
    return (
      <Suspense>
        <SignIn />
      </Suspense>
    );
  }
  if (isSomeoneElse) return null;
  return (
    <>
      {children}
      {me.isSuccess && <RecheckWhenCutOff />}
    </>
  );
}

/** The server closes the live socket when access ends, and a browser is not told why it cannot open another. */
function RecheckWhenCutOff() {
  const link = useLink();
  useEffect(() => {
    if (link === "lost") void refreshMe();
  }, [link]);
  return null;
}
