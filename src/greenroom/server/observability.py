"""What an operator can watch: JSON logs and Prometheus metrics. Both are off, and cost nothing, unless asked for."""

import json
import logging
import time
from typing import TYPE_CHECKING

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from greenroom.core.turn import Turn
from greenroom.core.values import timestamp
from greenroom.server.context import Context, log

if TYPE_CHECKING:
    from greenroom.server.metrics import Metrics

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {"time": timestamp(record.created), "level": record.levelname.lower(), "message": record.getMessage()}
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps({**line, **getattr(record, "fields", {})})


def log_as_json() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler], force=True)
    log.setLevel(logging.INFO)


class Observer:
    """It is told ids and outcomes only: an address may hold a token, and a message is private."""

    def __init__(self, context: Context) -> None:
        self.metrics: Metrics | None = None

    @property
    def is_on(self) -> bool:
        return self.metrics is not None or log.isEnabledFor(logging.INFO)

    def turn_ended(self, turn: Turn, team_id: str | None = None) -> None:
        kind = turn.error.kind if turn.error else None
        fields = {"turn_id": turn.id, "team_id": team_id, "status": turn.status, "error": kind}
        log.info("turn", extra={"fields": {**fields, "duration_ms": turn.latency_ms}})
        if self.metrics:
            self.metrics.turns.labels(turn.status, kind or "").inc()
            if turn.latency_ms is not None:
                self.metrics.turn_seconds.observe(turn.latency_ms / 1000)

    def request_ended(self, scope: Scope, status: int, seconds: float) -> None:
        route = getattr(scope.get("route"), "name", "unmatched")
        method = scope["method"] if scope["method"] in _METHODS else "other"
        fields = {"method": method, "route": route, "status": status, "duration_ms": round(seconds * 1000, 1)}
        if grant := scope.get("greenroom.grant"):
            fields |= {"user": grant.user_name, "team": grant.team_name}
        log.info("request", extra={"fields": fields})
        if self.metrics:
            self.metrics.requests.labels(route, status).inc()
            self.metrics.request_seconds.observe(seconds)


class Observed:
    """Middleware. A request is timed to the start of its answer, since a stream may last for minutes."""

    def __init__(self, app: ASGIApp, observer: Observer) -> None:
        self._app = app
        self._observer = observer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def noting(message: Message) -> None:
            if message["type"] == "http.response.start" and scope["type"] == "http":
                self._observer.request_ended(scope, message["status"], time.perf_counter() - started)
            await send(message)

        await self._app(scope, receive, noting)
