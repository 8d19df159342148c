"""What `--team` means."""

from sqlalchemy import Connection

from greenroom.core.errors import InputError
from greenroom.core.scope import LOCAL


def team_id(connection: Connection, name: str | None) -> str:
    if name:
        raise InputError(f'No team is called "{name}". Leave --team out on a laptop.')
    return LOCAL.team_id
