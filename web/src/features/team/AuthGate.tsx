import { lazy, type ReactNode, Suspense, useEffect, useRef, useState } from "react";
import { ApiError, onUnauthorized, pageOwner } from "../../api";
import { useSocketState } from "../../live";
import { useMe } from "../../session";
import { Failure } from "../../ui";
import { keepsAddress, refreshMe } from "./account";

const SignIn = lazy(() => import("./SignIn"));

/** The app renders while `/me` is still loading, so that a laptop, which has no sign-in, does not wait for it. */
export function AuthGate({ children }: { children: ReactNode }) {
  const me = useMe({ follows: true });
  const [refused, setRefused] = useState(false);
  if (!refused && me.error instanceof ApiError && me.error.status === 401) setRefused(true);
  const isSomeoneElse = !!pageOwner && !!me.data && me.data.page_owner !== pageOwner;
  const isBack = (refused || pageOwner === "") && me.isSuccess;

  // The page is loaded again, so that nothing of one person, team or project is shown to the next.
  useEffect(() => {
    if (isSomeoneElse && !keepsAddress) location.assign(location.pathname);
    else if (isSomeoneElse || isBack) location.reload();
  }, [isSomeoneElse, isBack]);

  useEffect(() => (refused ? undefined : onUnauthorized(refreshMe)), [refused]);

  if (refused) {
    return (
      <Suspense>
        <SignIn />
      </Suspense>
    );
  }
  if (isSomeoneElse || pageOwner === "") return me.isError ? <Failure error={me.error} onRetry={me.refetch} /> : null;
  return (
    <>
      {children}
      {me.isSuccess && <RecheckOnDisconnect />}
    </>
  );
}

/** The server closes the live socket when access ends, and a browser is not told why it cannot open another. */
function RecheckOnDisconnect() {
  const link = useSocketState();
  const wasLost = useRef(false);
  useEffect(() => {
    // After a lost connection, the server that answers may belong to another project.
    if (link === "lost" || wasLost.current) void refreshMe();
    wasLost.current = link === "lost";
  }, [link]);
  return null;
}
