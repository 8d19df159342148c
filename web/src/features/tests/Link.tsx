import type { ComponentProps, MouseEvent } from "react";
import { pageHref, useSession } from "../../session";

/** To a place on the Tests page, without loading it again. */
export function Link({ to, onClick, ...rest }: ComponentProps<"a"> & { to: Record<string, string> }) {
  function follow(event: MouseEvent<HTMLAnchorElement>) {
    if (event.metaKey || event.ctrlKey || event.shiftKey) return;
    event.preventDefault();
    useSession.getState().navigate("tests", to);
    onClick?.(event);
  }
  return <a href={pageHref("tests", to)} onClick={follow} {...rest} />;
}
