"""Puts the server together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, cast

import uvicorn
from fastapi import FastAPI
from starlette.types import ASGIApp, Receive, Scope, Send

from greenroom.server import pages
from greenroom.server.auth.callers import SIGNED_IN
from greenroom.server.context import Context
from greenroom.server.middleware import failures
from greenroom.server.middleware.guard import API_PREFIX, BoundedHeadProtocol, Guard
from greenroom.server.routes import agents
from greenroom.server.schemas import Problem

#: All that the page needs in order to appear, apart from its assets.
_FIRST_PATHS = ("/", f"{API_PREFIX}/agents")


def create_app(context: Context) -> FastAPI:
    """Its lifespan starts and stops the context's operations."""
    app = _bare_app()
    app.state.context = context
    app.add_middleware(_AllRoutesWhenNeeded, whole=app)
    app.add_middleware(Guard, context=context)
    return app


class _AllRoutesWhenNeeded:
    """The page and the agents answer before the other routes load. Loading all first misses the goal for launch."""

    def __init__(self, app: ASGIApp, whole: FastAPI) -> None:
        self._app = app
        self._lacking: FastAPI | None = whole
        self._first = len(whole.routes)
        whole.include_router(agents.router, prefix=API_PREFIX, dependencies=[SIGNED_IN])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "/")
        if self._lacking and path not in _FIRST_PATHS and not path.startswith("/assets/"):
            from greenroom.server.routes.routers import include_all

            del self._lacking.routes[self._first :]
            include_all(self._lacking)
            self._lacking = None
        await self._app(scope, receive, send)


def http_server(app: ASGIApp) -> uvicorn.Server:
    # No access log, since addresses can hold tokens; and no log set-up, so that uvicorn's lines take our format.
    config = uvicorn.Config(
        app,
        http=BoundedHeadProtocol,
        ws=cast(Any, _websocket_protocol),
        log_config=None,
        log_level="warning",
        access_log=False,
        timeout_graceful_shutdown=1,
    )
    return uvicorn.Server(config)


def describe_app() -> FastAPI:
    """The routes alone, which is enough for the OpenAPI document."""
    from greenroom.server.routes.routers import include_all

    app = _bare_app()
    include_all(app)
    return app


def _bare_app() -> FastAPI:
    app = FastAPI(
        title="Greenroom",
        version="1",
        openapi_url=f"{API_PREFIX}/openapi.json",
        # Both of these pages would load scripts from another host.
        docs_url=None,
        redoc_url=None,
        lifespan=_lifespan,
        # Its spans would hold addresses with tokens, and the shell's OpenTelemetry variables are meant for the agent.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        generate_unique_id_function=lambda route: route.name,
        responses={"4XX": {"model": Problem}},
    )
    app.include_router(pages.root)
    failures.explain_in(app)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    context: Context = app.state.context
    try:
        await context.ops.start(test_runs=context.launch.test_runs)
        if context.launch.command:
            await context.ops.agent_processes.run(*context.launch.command)
        yield
    finally:
        await context.ops.stop()


def _websocket_protocol(**options: Any) -> object:
    """The page does not have to wait for this import."""
    from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

    return WebSocketsSansIOProtocol(**options)
