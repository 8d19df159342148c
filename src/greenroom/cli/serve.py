"""`greenroom [TARGET]`"""

import errno
import os
import socket
import sys
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote

from cyclopts import Parameter, validators

from greenroom.core.errors import InputError

if TYPE_CHECKING:
    from greenroom.server.context import Context

_PORTS_TO_TRY = 100


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ServeOptions:
    port: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65535))] = 3000
    "If it is taken, the next free one is used."
    host: str = "127.0.0.1"
    "The address to listen on."
    params: Annotated[str, Parameter(env_var="GREENROOM_PARAMS", show_default=False)] = ""
    "Query parameters that the page asks for, such as token,tenantId."
    browser: bool = True
    "Open the page."


def serve(target: str | None = None, /, *, options: ServeOptions | None = None) -> None:
    """Serve the web UI.

    Parameters
    ----------
    target
        A URL, an agent of greenroom.yaml, module:function, or demo.
    """
    options = options or ServeOptions()
    with prepared(target, options) as (context, listener):
        run_server(context, listener, open_browser=options.browser)


@contextmanager
def prepared(target: str | None, options: ServeOptions) -> Iterator[tuple["Context", socket.socket]]:
    # Listening comes first: a browser that connects early then waits, and is not refused.
    with _listen(options.host, options.port) as listener:
        from greenroom.core.scope import LOCAL
        from greenroom.server.context import Context
        from greenroom.server.launch import Launch
        from greenroom.workspace.directory import Directory
        from greenroom.workspace.workspace import Workspace

        workspace = Workspace()
        try:
            if problem := workspace.config.error():
                print(problem, file=sys.stderr)
            directory = Directory(workspace)
            agent_id = None
            if target:
                with workspace.database.writing() as connection:
                    agent_id = directory.launch(connection, LOCAL, target).id
            launch = Launch(
                # Kept, so that open tabs stay signed in over a restart.
                token=os.environ.get("GREENROOM_TOKEN") or workspace.kept_secret("launch.token"),
                host=options.host,
                port=listener.getsockname()[1],
                agent_id=agent_id,
                params=tuple(name.strip() for name in options.params.split(",") if name.strip()),
            )
            yield Context(directory, launch), listener
        finally:
            workspace.close()


def run_server(context: "Context", listener: socket.socket, *, open_browser: bool) -> None:
    import uvicorn

    from greenroom.server.app import create_app

    address = f"{context.launch.url}/?token={quote(context.launch.token, safe='')}"
    print(f"Greenroom is at {address}", flush=True)
    if open_browser:
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
    # No access log: addresses can hold tokens.
    config = uvicorn.Config(create_app(context), log_level="warning", access_log=False, timeout_graceful_shutdown=1)
    uvicorn.Server(config).run([listener])


def _listen(host: str, wanted: int) -> socket.socket:
    for port in range(wanted, min(wanted + _PORTS_TO_TRY, 65536)):
        try:
            # macOS lets a loopback socket bind a port that a wildcard one holds, and Next.js binds the wildcard.
            if port and _answers(port):
                continue
            listener = socket.create_server(
                (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
            )
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                continue
            raise InputError(f"Cannot listen on {host}:{port} ({error.strerror}). Check --host and --port.") from None
        if port != wanted:
            print(f"Port {wanted} in use, using {port} instead.", flush=True)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener
    raise InputError(f"Ports {wanted} to {port} are all in use. Choose another with --port.")


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(0.05)
        return probe.connect_ex(("127.0.0.1", port)) == 0
