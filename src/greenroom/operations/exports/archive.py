"""The JSON export, written a step at a time."""

import base64
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from pydantic import Field
from sqlalchemy import Connection

from greenroom.core.json import jsontext
from greenroom.core.json.deferred import Deferred, in_blocks, json_stream, json_text
from greenroom.core.scope import Scope
from greenroom.core.turn import Step, Turn
from greenroom.core.turn.step_content import step_fields
from greenroom.core.turn.trace_room import bulky_fields
from greenroom.core.turn.wire import Exchange
from greenroom.core.values import JsonObject, Value
from greenroom.operations.exports.sharing import OF_EXCHANGE, OF_FRAME, OF_TURN, Sharer
from greenroom.operations.live.running import RunningTurns
from greenroom.store.chat import attachments, conversations, turns, wire
from greenroom.store.chat.attachments import Attachment
from greenroom.store.chat.conversations import ConversationRecord
from greenroom.store.database import Database

FORMAT = "greenroom.conversation"
NEWEST_VERSION = 2


class ArchivedFile(Attachment):
    data: str = Field(description="The uploaded bytes, in base64.")


class Archive(Value):
    """Every branch, the wire log and the files."""

    format: Literal["greenroom.conversation"] = "greenroom.conversation"
    version: int = 1
    conversation: ConversationRecord
    turns: list[Turn] = Field(description="Of all branches, oldest first.")
    wire: dict[str, list[Exchange]] = Field(default_factory=dict, description="By turn id.")
    files: list[ArchivedFile] = Field(default_factory=list)


@dataclass
class ArchiveWriter:
    database: Database
    running: RunningTurns
    scope: Scope
    _sharer: Sharer = field(default_factory=Sharer)

    async def written(self, conversation_id: str) -> AsyncIterator[bytes]:
        """It holds no transaction while the reader is slow."""
        record, turn_ids, files = await self.database.read(self._outline, conversation_id)
        yield f'{{"format":"{FORMAT}","conversation":{record.model_dump_json()},"turns":['.encode()
        for number, turn_id in enumerate(turn_ids):
            async for block in in_blocks(self._turn(await self.running.deferred(self.scope, turn_id)), _comma(number)):
                yield block
        yield b'],"wire":{'
        for number, turn_id in enumerate(turn_ids):
            exchanges = await self.database.read(self._wire, conversation_id, turn_id)
            async for block in in_blocks(self._exchanges(exchanges), f"{_comma(number)}{jsontext.dumps(turn_id)}:"):
                yield block
        yield b'},"files":['
        for number, file in enumerate(files):
            yield _comma(number).encode() + await self.database.read(self._file, file.id)
        # Only now is it known whether anything was shared.
        yield f'],"version":{self._sharer.version}}}\n'.encode()

    def _outline(
        self, connection: Connection, conversation_id: str
    ) -> tuple[ConversationRecord, Sequence[str], list[Attachment]]:
        record = conversations.get(connection, self.scope, conversation_id)
        return record, turns.ids(connection, conversation_id), attachments.of_conversation(connection, conversation_id)

    def _wire(self, connection: Connection, conversation_id: str, turn_id: str) -> list[JsonObject]:
        # One that has been deleted meanwhile must break the download, rather than pass for having no frames.
        conversations.get(connection, self.scope, conversation_id)
        return wire.of_turn(connection, turn_id)

    def _file(self, connection: Connection, attachment_id: str) -> bytes:
        file = attachments.get(connection, self.scope, attachment_id)
        data = base64.b64encode(attachments.contents(connection, attachment_id)[0])
        return b'%s,"data":"%s"}' % (file.model_dump_json().encode()[:-1], data)

    def _turn(self, turn: Turn) -> Iterator[str]:
        fields = self._sharer.shared(turn.model_copy(update={"steps": []}).model_dump(), OF_TURN)
        yield from json_stream({**fields, "steps": [Deferred(partial(self._step, step)) for step in turn.steps]})

    def _step(self, step: Step) -> str:
        return json_text(self._sharer.shared(step_fields(step), bulky_fields(step)))

    def _exchanges(self, exchanges: list[JsonObject]) -> Iterator[str]:
        yield "["
        for number, exchange in enumerate(exchanges):
            frames = [
                Deferred(partial(self._frame, frame)) if isinstance(frame["data"], Deferred) else frame
                for frame in exchange["frames"]
            ]
            yield _comma(number)
            yield from json_stream({**self._sharer.shared(exchange, OF_EXCHANGE), "frames": frames})
        yield "]"

    def _frame(self, frame: JsonObject) -> str:
        return json_text(self._sharer.shared(frame, OF_FRAME))


def _comma(number: int) -> str:
    return ",\n" if number else "\n"
