"""Prometheus metrics, on a port of their own so that the public one never shows them."""

from prometheus_client import Counter, Gauge, Histogram, start_http_server

from greenroom.core.errors import InputError

_TURN_BUCKETS = (0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 180, 900)


class Metrics:
    def __init__(self, host: str, port: int) -> None:
        self.requests = Counter("greenroom_requests", "HTTP requests answered.", ["route", "status"])
        self.request_seconds = Histogram("greenroom_request_seconds", "Time until an answer starts.")
        self.turns = Counter("greenroom_turns", "Chat turns that ended here.", ["status", "error"])
        self.turn_seconds = Histogram("greenroom_turn_seconds", "Length of chat turns.", buckets=_TURN_BUCKETS)
        self.running_turns = Gauge("greenroom_running_turns", "Chat turns that run here now.")
        try:
            start_http_server(port, host)
        except OSError as error:
            raise InputError(f"Cannot serve metrics on port {port} ({error.strerror}). Choose another.") from None
