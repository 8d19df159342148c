"""Puts the server together from the modules in `routes`."""

import importlib
import pkgutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from types import ModuleType

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.responses import JSONResponse

from greenroom.core import jsontext
from greenroom.core.errors import ConflictError, InputError, NotFoundError, StorageError, TurnError
from greenroom.core.validation import explain
from greenroom.server import pages, routes
from greenroom.server.auth import SIGNED_IN
from greenroom.server.context import Context
from greenroom.server.guard import API_PREFIX, Guard
from greenroom.server.schemas import Problem

_STATUS = {NotFoundError: 404, ConflictError: 409, InputError: 422, TurnError: 502, StorageError: 503}


def create_app(context: Context) -> FastAPI:
    app = describe_app()
    app.state.context = context
    app.add_middleware(Guard, context=context)
    return app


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
        generate_unique_id_function=lambda route: route.name,
        responses={"4XX": {"model": Problem}},
    )
    for module in _route_modules():
        if hasattr(module, "router"):
            app.include_router(module.router, prefix=API_PREFIX, dependencies=[SIGNED_IN])
        if hasattr(module, "public"):
            app.include_router(module.public, prefix=API_PREFIX)
        if hasattr(module, "root"):
            app.include_router(module.root)
    app.include_router(pages.root)
    for error in _STATUS:
        app.add_exception_handler(error, _known_failure)
    app.add_exception_handler(RequestValidationError, _invalid_request)
    app.add_exception_handler(Exception, _unknown_failure)
    return app


def _route_modules() -> list[ModuleType]:
    return [importlib.import_module(f"{routes.__name__}.{each.name}") for each in pkgutil.iter_modules(routes.__path__)]


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    context: Context = app.state.context
    try:
        for module in _route_modules():
            if hasattr(module, "on_start"):
                await module.on_start(context)
        yield
    finally:
        await context.close()


async def _known_failure(_: Request, error: Exception) -> JSONResponse:
    status = next(status for kind, status in _STATUS.items() if isinstance(error, kind))
    return JSONResponse({"detail": jsontext.clean_text(str(error))}, status)


async def _invalid_request(_: Request, error: Exception) -> JSONResponse:
    """FastAPI's own reply repeats the input, which may hold a secret."""
    problems = error.errors() if isinstance(error, RequestValidationError) else []
    sentences = [
        "The body is not valid JSON." if each["type"] == "json_invalid" else explain(each, None, each["loc"][1:])
        for each in problems[:5]
    ]
    return JSONResponse({"detail": jsontext.clean_text(" ".join(sentences))}, 422)


async def _unknown_failure(_: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": "Error processing request. Greenroom's own log has the cause."}, 500)
