"""What the command line decided about this run of the server."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Launch:
    token: str = field(repr=False)
    host: str = "127.0.0.1"
    port: int = 3000
    #: The agent to open on.
    agent_id: str | None = None
    #: Query parameters that the page asks for before the first message.
    params: tuple[str, ...] = ()

    @property
    def url(self) -> str:
        """Where this machine reaches the server."""
        host = "127.0.0.1" if self.host in ("0.0.0.0", "::") else self.host
        return f"http://{f'[{host}]' if ':' in host else host}:{self.port}"
