"""Base classes and small helpers that every value shares."""

import secrets
import uuid
from datetime import UTC, datetime
from typing import Any, TypeAlias

from pydantic import BaseModel, ConfigDict

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]

CONVERSATION_PREFIX = "playground-"


class Value(BaseModel):
    """Something Greenroom made. Unknown fields are ignored, so that data from a later version still reads."""

    # Validators are built on first use, which keeps start-up short.
    model_config = ConfigDict(frozen=True, defer_build=True, json_schema_serialization_defaults_required=True)


class Received(Value):
    """A request body whose unknown fields are ignored. FastAPI warns about a body that is built late."""

    model_config = ConfigDict(defer_build=False)


class Setting(BaseModel):
    """Something a user wrote. An unknown field is a mistake to report."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def new_id() -> str:
    return str(uuid.uuid4())


def new_conversation_id() -> str:
    return f"{CONVERSATION_PREFIX}{uuid.uuid4()}"


def short_id() -> str:
    """Sixteen hex digits, which is also a valid OpenTelemetry span id."""
    return secrets.token_hex(8)


def timestamp(seconds: float | None = None) -> str:
    """A moment (by default, now) in ISO 8601 and UTC. The width is fixed, so these sort as text."""
    moment = datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="microseconds").replace("+00:00", "Z")


def seconds(moment: str) -> float:
    """The inverse of `timestamp`."""
    return datetime.fromisoformat(moment).timestamp()


def is_empty(value: object) -> bool:
    """For `Field(exclude_if=...)`: leaves an optional extra out of the JSON while it says nothing."""
    return value is None or value in ([], {})
