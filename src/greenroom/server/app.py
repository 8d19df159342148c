"""Puts the server together from the modules in `routes`."""

import asyncio
import importlib
import pkgutil
import re
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from types import ModuleType

from fastapi import FastAPI
from starlette.types import ASGIApp, Receive, Scope, Send

from greenroom.server import failures, pages, routes
from greenroom.server.auth import SIGNED_IN
from greenroom.server.context import Context
from greenroom.server.guard import API_PREFIX, Guard
from greenroom.server.schemas import Problem

#: What the first screen needs. The other modules take as long again to load, so the page does not wait for them.
_FIRST_MODULES = ("agents", "health", "me", "project")
_FIRST_PATHS = re.compile(rf"/(playground)?|/assets/.*|{API_PREFIX}/(agents|health|me|project)")


def create_app(context: Context) -> FastAPI:
    app = _bare_app()
    _include(app, _modules(_FIRST_MODULES))
    app.state.context = context
    app.state.rest = _RemainingRoutes(app, context)
    app.add_middleware(_LoadOnDemand, rest=app.state.rest)
    app.add_middleware(Guard, context=context)
    return app


def describe_app() -> FastAPI:
    """The routes alone, which is enough for the OpenAPI document."""
    app = _bare_app()
    _include(app, _modules([*_FIRST_MODULES, *_remaining_names()]))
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


def _remaining_names() -> list[str]:
    names = [each.name for each in pkgutil.iter_modules(routes.__path__) if each.name not in _FIRST_MODULES]
    # Routes are tried in order, and these are on the way to a first token.
    return sorted(names, key=lambda name: name not in ("traces", "turns"))


def _modules(names: Iterable[str]) -> list[ModuleType]:
    return [importlib.import_module(f"{routes.__name__}.{name}") for name in names]


def _include(app: FastAPI, modules: Iterable[ModuleType]) -> None:
    for module in modules:
        if hasattr(module, "router"):
            app.include_router(module.router, prefix=API_PREFIX, dependencies=[SIGNED_IN])
        if hasattr(module, "public"):
            app.include_router(module.public, prefix=API_PREFIX)
        if hasattr(module, "root"):
            app.include_router(module.root)


class _RemainingRoutes:
    def __init__(self, app: FastAPI, context: Context) -> None:
        self.ready = False
        self._app = app
        self._context = context
        self._lock = asyncio.Lock()
        self._to_start: list[ModuleType] | None = None

    async def load(self) -> None:
        """If a module fails to start, the next request takes up from there."""
        async with self._lock:
            if self._to_start is None:
                modules = await asyncio.to_thread(_modules, _remaining_names())
                _include(self._app, modules)
                self._to_start = [module for module in modules if hasattr(module, "on_start")]
            while self._to_start:
                await self._to_start[0].on_start(self._context)
                del self._to_start[0]
            self.ready = True


class _LoadOnDemand:
    def __init__(self, app: ASGIApp, rest: _RemainingRoutes) -> None:
        self._app = app
        self._rest = rest

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not self._rest.ready and scope["type"] != "lifespan" and not _FIRST_PATHS.fullmatch(scope["path"]):
            await self._rest.load()
        await self._app(scope, receive, send)


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    context: Context = app.state.context
    try:
        # A replica has work that no request asks for: jobs, and the turns of replicas that have died.
        if not context.database.is_sqlite:
            await app.state.rest.load()
        yield
    finally:
        await context.close()
