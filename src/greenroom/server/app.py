"""Puts the server together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, cast

import uvicorn
from fastapi import FastAPI
from starlette.types import ASGIApp

from greenroom.server import pages
from greenroom.server.auth.callers import SIGNED_IN
from greenroom.server.context import Context
from greenroom.server.middleware import failures
from greenroom.server.middleware.guard import API_PREFIX, BoundedHeadProtocol, Guard
from greenroom.server.routes import (
    agents,
    attachments,
    conversations,
    inspector,
    mcp,
    models,
    one_shot,
    runners,
    settings,
    sign_in,
    single_sign_on,
    status,
    tables,
    team,
    tests,
    traces,
    turns,
)
from greenroom.server.schemas import Problem

#: Every route on these needs a caller.
_SIGNED_IN = (
    turns,
    inspector,
    conversations,
    agents,
    sign_in,
    single_sign_on,
    status,
    settings,
    models,
    attachments,
    tables,
    tests,
    traces,
    mcp,
    one_shot,
    team,
    runners,
)
#: These check for themselves, or are open to anyone.
_PUBLIC = (status.public, sign_in.public, single_sign_on.public, runners.public)


def create_app(context: Context) -> FastAPI:
    """Its lifespan starts and stops the context's operations."""
    app = describe_app()
    app.state.context = context
    app.add_middleware(Guard, context=context)
    return app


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
    app.include_router(traces.root)
    for module in _SIGNED_IN:
        app.include_router(module.router, prefix=API_PREFIX, dependencies=[SIGNED_IN])
    for router in _PUBLIC:
        app.include_router(router, prefix=API_PREFIX)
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
