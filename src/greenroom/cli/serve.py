"""`greenroom [TARGET]`"""

import errno
import gc
import os
import socket
import sys
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal
from urllib.parse import quote

from cyclopts import Parameter, validators

from greenroom.core.errors import InputError

if TYPE_CHECKING:
    from greenroom.server.context import Context
    from greenroom.workspace.workspace import Workspace

_PORTS_TO_TRY = 100
_PORT = validators.Number(gte=0, lte=65535)

LogFormat = Annotated[Literal["text", "json"], Parameter(env_var="GREENROOM_LOG_FORMAT")]
MetricsPort = Annotated[int | None, Parameter(env_var="GREENROOM_METRICS_PORT", validator=_PORT)]
TestRuns = Annotated[int, Parameter(env_var="GREENROOM_TEST_RUNS", validator=validators.Number(gte=0))]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ServeOptions:
    port: Annotated[int, Parameter(validator=_PORT)] = 3000
    "If it is taken, the next free one is used."
    host: str = "127.0.0.1"
    "The address to listen on."
    params: Annotated[str, Parameter(env_var="GREENROOM_PARAMS", show_default=False)] = ""
    "Query parameters that the page asks for, such as token,tenantId."
    browser: bool = True
    "Open the page."
    public_url: Annotated[str, Parameter(env_var="GREENROOM_PUBLIC_URL", show_default=False)] = ""
    "The address in front of a reverse proxy, sub-path included."
    test_runs: TestRuns = 2
    "On PostgreSQL, how many queued test runs to take at once. 0 leaves them to workers."
    log_format: LogFormat = "text"
    "json also logs each request and each turn."
    metrics_port: MetricsPort = None
    "Serve Prometheus metrics on this port."


def serve(target: str | None = None, /, *, context: str | None = None, options: ServeOptions | None = None) -> None:
    """Serve the web UI.

    Parameters
    ----------
    target
        A URL, an agent of greenroom.yaml, an agent object or callable as module:name or file.py, or demo.
    context
        What the framework hands to an agent object's tools, as module:name.
    """
    options = options or ServeOptions()
    with prepared(target, options, context) as (server, listener):
        run_server(server, listener, options)


@contextmanager
def prepared(
    target: str | None, options: ServeOptions, agent_context: str | None = None
) -> Iterator[tuple["Context", socket.socket]]:
    # Starting makes almost no garbage, and looking for it took a fifth of the time, which misses the goal for launch.
    gc.disable()
    # Listening comes first: a browser that connects early then waits, and is not refused.
    with _listen(options.host, options.port) as listener:
        from greenroom.core.scope import LOCAL
        from greenroom.server.context import Context
        from greenroom.server.launch import Launch, OidcSettings, public_url
        from greenroom.workspace.agents.directory import Directory
        from greenroom.workspace.workspace import Workspace

        workspace = Workspace()
        try:
            if problem := workspace.config.error():
                print(problem, file=sys.stderr)
            check_secret_key(workspace)
            workspace.agent_context = agent_context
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
                public_url=public_url(options.public_url),
                oidc=OidcSettings.from_environment(),
                test_runs=options.test_runs,
            )
            yield Context(directory, launch), listener
        finally:
            workspace.close()


def check_secret_key(workspace: "Workspace") -> None:
    """A missing key would otherwise show only at someone's first message."""
    if workspace.database_url:
        workspace.vault.derive("check")


def run_server(context: "Context", listener: socket.socket, options: ServeOptions) -> None:
    from greenroom.server.app import create_app, http_server
    from greenroom.server.observability import monitored
    from greenroom.workspace.servers import RunningServer, announced

    app = monitored(create_app(context), context, options.log_format, options.metrics_port)
    gc.freeze()
    gc.enable()
    # A query gives up the interpreter at each statement. At the default 5 ms, the goal for 200 streams is missed.
    sys.setswitchinterval(0.0005)
    launch = context.launch
    page = "/" if context.ops.team_mode.on else f"/?token={quote(launch.token, safe='')}"
    print(f"Greenroom is at {launch.url}{page}", flush=True)
    if launch.public_url:
        print(f"Its public address is {launch.public_url}{page}", flush=True)
    if options.browser:
        threading.Thread(target=webbrowser.open, args=(launch.outside_url + page,), daemon=True).start()
    with announced(context.workspace, RunningServer(url=launch.url)):
        http_server(app).run([listener])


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
