"""The settings that the page shows and changes, each with what its form needs."""

import asyncio
from collections.abc import Iterator
from typing import Literal, TypeAlias, get_args

from pydantic import BaseModel, Field

from greenroom.core.errors import ForbiddenError
from greenroom.core.json.loose import present
from greenroom.core.limits import Limits
from greenroom.core.scope import Scope
from greenroom.core.validation import validated
from greenroom.core.values import Json, JsonObject, Setting, Value
from greenroom.project.config import Config, ConfigFile

Group: TypeAlias = Literal["Files", "History", "Limits"]
FieldType: TypeAlias = Literal["boolean", "integer", "number", "text", "list"]

_TYPES: dict[object, FieldType] = {bool: "boolean", int: "integer", float: "number", str: "text", list[str]: "list"}
#: In the order shown. A limit that is not named here follows under "Limits".
_LABELS: dict[str, tuple[Group, str]] = {
    "uploads": ("Files", "Allow file uploads"),
    "review_extracted_text": ("Files", "Review extracted text before sending"),
    "limits.attachments": ("Files", "Files per message"),
    "limits.attachment_bytes": ("Files", "File size (bytes)"),
    "limits.attachment_pages": ("Files", "Pages per file"),
    "limits.attachment_megapixels": ("Files", "Image size (megapixels)"),
    "limits.extraction_timeout_s": ("Files", "Extraction time (seconds)"),
    "limits.extraction_memory_mb": ("Files", "Extraction memory (MB)"),
    "ocr_languages": ("Files", "OCR languages"),
    "ocr_data": ("Files", "OCR data folder"),
    "retention_days": ("History", "Keep conversations (days)"),
    "limits.history_messages": ("History", "Messages sent to the agent"),
    "limits.reply_bytes": ("Limits", "Reply size (bytes)"),
    "limits.idle_timeout_s": ("Limits", "Wait for the agent (seconds)"),
    "limits.work_timeout_s": ("Limits", "Wait for a model call or tool (seconds)"),
    "limits.turn_timeout_s": ("Limits", "Turn time (seconds)"),
    "limits.mock_timeout_s": ("Limits", "Turn time with mocks (seconds)"),
    "limits.detection_timeout_s": ("Limits", "Protocol detection (seconds)"),
    "limits.mock_rounds": ("Limits", "Rounds of mocked tools"),
    "limits.tool_rounds": ("Limits", "Rounds of real tools"),
    "limits.conversation_messages": ("Limits", "Conversation length (messages)"),
    "limits.conversation_chars": ("Limits", "Conversation length (characters)"),
    "limits.nesting_depth": ("Limits", "Nesting depth"),
    "limits.trace_bytes": ("Limits", "Trace size (bytes)"),
    "limits.overhead_bytes": ("Limits", "Data beside the reply (bytes)"),
}
#: Where the config file's own description would only repeat the label, or speak of its syntax.
_HINTS = {
    "uploads": "When off, the composer offers no attachments and the server refuses them.",
    "review_extracted_text": "Hold the text of an image or PDF until you send it.",
    "limits.attachments": "",
    "limits.attachment_bytes": "",
    "limits.attachment_pages": "",
    "limits.attachment_megapixels": "",
}


class SettingValues(Value):
    uploads: bool
    review_extracted_text: bool
    ocr_languages: list[str]
    ocr_data: str | None
    retention_days: int | None
    limits: Limits


class SettingField(Value):
    key: str = Field(description="Its path in greenroom.yaml, such as limits.mock_rounds.")
    label: str
    description: str
    group: Group
    type: FieldType
    optional: bool = Field(description="It may be unset.")
    default: Json
    value: Json


class Settings(Value):
    values: SettingValues
    fields: list[SettingField]
    editable: bool
    file: str | None = Field(description="Where changes are written.")


class SettingChanges(Setting):
    """What is left out stays as it is, and null restores the default."""

    uploads: bool | None = None
    review_extracted_text: bool | None = None
    ocr_languages: list[str] | None = Field(default=None, min_length=1)
    ocr_data: str | None = None
    retention_days: int | None = None
    limits: JsonObject | None = None


def current_settings(file: ConfigFile, scope: Scope) -> Settings:
    config = file.current() if scope.is_local else file.current().model_copy(update={"ocr_data": None})
    return Settings(
        values=SettingValues(**dict(config)),
        fields=list(_fields(config)),
        editable=scope.is_local,
        file=file.path.name if scope.is_local else None,
    )


async def save_settings(file: ConfigFile, scope: Scope, changes: SettingChanges) -> Settings:
    from greenroom.project.editing import edit_config

    if not scope.is_local:
        raise ForbiddenError("On a team server these are set by its operator, in the server's greenroom.yaml.")
    given = changes.model_dump(exclude_unset=True)
    limits = given.pop("limits") if changes.limits is not None else {}
    # Both are checked before either is written.
    checked = validated(Config, {**present(**given), "limits": {k: v for k, v in limits.items() if v is not None}})
    limits = {key: None if value is None else _plain(getattr(checked.limits, key)) for key, value in limits.items()}
    for at, values in (((), given), (("limits",), limits)):
        if values:
            await asyncio.to_thread(edit_config, file, at, values)
    return current_settings(file, scope)


def _plain(number: float) -> float:
    return int(number) if number == int(number) else number


def _fields(config: Config) -> Iterator[SettingField]:
    for key in dict.fromkeys([*_LABELS, *(f"limits.{name}" for name in Limits.model_fields)]):
        section, _, name = key.rpartition(".")
        holder: BaseModel = config.limits if section else config
        field = type(holder).model_fields[name]
        optional = type(None) in get_args(field.annotation)
        group, label = _LABELS.get(key, ("Limits", name.replace("_", " ").capitalize()))
        yield SettingField(
            key=key,
            label=label,
            description=_HINTS.get(key, field.description or ""),
            group=group,
            type=_TYPES[get_args(field.annotation)[0] if optional else field.annotation],
            optional=optional,
            default=field.get_default(call_default_factory=True),
            value=getattr(holder, name),
        )
