"""The list of all routers."""

from fastapi import FastAPI

from greenroom.server.auth.callers import SIGNED_IN
from greenroom.server.middleware.guard import API_PREFIX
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


def include_all(app: FastAPI) -> None:
    app.include_router(traces.root)
    for module in _SIGNED_IN:
        app.include_router(module.router, prefix=API_PREFIX, dependencies=[SIGNED_IN])
    for router in _PUBLIC:
        app.include_router(router, prefix=API_PREFIX)
