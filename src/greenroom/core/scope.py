"""Whose data a query may touch. A laptop is a team of one."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Role: TypeAlias = Literal["admin", "member", "viewer"]


@dataclass(frozen=True)
class Scope:
    team_id: str
    user_id: str
    role: Role

    @property
    def is_local(self) -> bool:
        """The machine's own user, who may use its files, environment and programs."""
        return self.team_id == LOCAL.team_id


LOCAL = Scope(team_id="local", user_id="local", role="admin")
