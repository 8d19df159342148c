"""One browser tab's WebSocket, subscribed by conversation.

A running turn is sent whole and then continued by events, so a tab that reconnects loses and doubles nothing.
"""

import asyncio
import json
import time
from contextlib import suppress

from starlette.websockets import WebSocket, WebSocketDisconnect

from greenroom.core.errors import NotFoundError, StorageError
from greenroom.core.scope import Scope
from greenroom.core.turn import Turn
from greenroom.operations.live.bus import Notice
from greenroom.server.auth.callers import until_revoked
from greenroom.server.context import Context
from greenroom.server.live.briefs import TurnDifferences, brief_event
from greenroom.store.chat import conversations, turns

_MOST_SUBSCRIPTIONS = 32
# Another process on the same SQLite file sends no notices.
_LOOK_EVERY_S = 2
_PAUSE_FACTOR = 4


class Viewer:
    def __init__(self, context: Context, scope: Scope, socket: WebSocket) -> None:
        self._context = context
        self._scope = scope
        self._socket = socket
        self._subscriptions: dict[str, asyncio.Task[None]] = {}

    async def serve(self) -> None:
        revocation_watch = self._context.ops.tasks.spawn(self._close_when_revoked())
        try:
            while (received := await self._socket.receive())["type"] == "websocket.receive":
                with suppress(ValueError, KeyError, TypeError, RecursionError):
                    message = json.loads(received["text"])
                    self._handle(message["type"], str(message["conversation_id"]))
        finally:
            revocation_watch.cancel()
            self._unsubscribe_all()

    async def _close_when_revoked(self) -> None:
        await until_revoked(self._context, self._socket, self._scope)
        self._unsubscribe_all()
        with suppress(WebSocketDisconnect, RuntimeError):
            await self._socket.close(1008, "Access has changed. Sign in again.")

    def _unsubscribe_all(self) -> None:
        for task in self._subscriptions.values():
            task.cancel()

    def _handle(self, action: str, conversation_id: str) -> None:
        if task := self._subscriptions.pop(conversation_id, None):
            task.cancel()
        if action == "subscribe" and len(self._subscriptions) < _MOST_SUBSCRIPTIONS:
            self._subscriptions[conversation_id] = self._context.ops.tasks.spawn(self._subscription(conversation_id))

    async def _subscription(self, conversation_id: str) -> None:
        try:
            try:
                await self._watch(conversation_id)
            except* NotFoundError:
                await self._socket.send_json({"type": "not_found", "conversation_id": conversation_id})
            except* StorageError:
                await self._socket.close(1013)  # the tab reconnects, and so catches up
        except* (WebSocketDisconnect, RuntimeError):
            pass  # the tab has gone

    async def _watch(self, conversation_id: str) -> None:
        database = self._context.database
        # A set, so that a tab that has stopped reading costs bounded memory.
        notices: set[Notice] = set()
        changed = asyncio.Event()
        traced, differences = set[str](), TurnDifferences()
        sending: asyncio.Task[None] | None = None

        def on_notice(notice: Notice) -> None:
            notices.add(notice)
            changed.set()

        with self._context.ops.bus.notices(conversation_id, on_notice):
            conversation = await database.read(conversations.get, self._scope, conversation_id)
            await self._socket.send_json({"type": "subscribed", "conversation_id": conversation_id})
            seen = max(conversation.turn_count - 1, 0)
            async with asyncio.TaskGroup() as group:
                while True:
                    if conversation.turn_count > seen:
                        new = await database.read(turns.of_conversation, conversation_id, brief=True, start=seen)
                        seen += len(new)
                        for turn in new:
                            group.create_task(self._stream(turn))
                    with suppress(TimeoutError):
                        async with asyncio.timeout(_LOOK_EVERY_S):
                            await changed.wait()
                    changed.clear()
                    while notices:
                        notice = notices.pop()
                        if notice.kind == "steps":
                            traced.add(notice.id)
                            if not sending or sending.done():
                                sending = group.create_task(self._send_traced(traced, differences))
                        await self._socket.send_text(notice.model_dump_json())
                    # Also ends the subscription once the conversation is deleted or no longer shared.
                    conversation = await database.read(conversations.get, self._scope, conversation_id)

    async def _stream(self, stored: Turn) -> None:
        turn = await self._send_whole(stored)
        if turn.status != "running":
            return
        head = json.dumps({"type": "events", "conversation_id": turn.conversation_id, "turn_id": turn.id})[:-1]
        ops = self._context.ops
        is_elsewhere = ops.database.is_sqlite and not ops.running.get(turn.id)
        reminding = ops.tasks.spawn(self._keep_announcing_steps(turn)) if is_elsewhere else None
        try:
            async for batch in ops.running.follow(turn.id, turn.last_event_id):
                events = ",".join(f'{{"id":{event_id},"event":{brief_event(event)}}}' for event_id, event in batch)
                await self._socket.send_text(f'{head},"events":[{events}]}}')
        finally:
            if reminding:
                reminding.cancel()
        await self._send_whole(await self._context.database.read(turns.get, self._scope, turn.id, brief=True))

    async def _send_traced(self, turn_ids: set[str], differences: TurnDifferences) -> None:
        """Traced steps are merged on reading, so the turn is read again, and less often the longer that takes."""
        while turn_ids:
            began = time.monotonic()
            turn = await self._context.ops.turns.get(self._scope, turn_ids.pop(), brief=True)
            await self._socket.send_text(await asyncio.to_thread(differences.message, turn))
            await asyncio.sleep(min(_PAUSE_FACTOR * (time.monotonic() - began), _LOOK_EVERY_S))

    async def _keep_announcing_steps(self, turn: Turn) -> None:
        """Traced steps are no events, so those of another process would show only when the turn has ended."""
        while True:
            await asyncio.sleep(_LOOK_EVERY_S)
            self._context.ops.bus.announce(turn.conversation_id, "steps", turn.id)

    async def _send_whole(self, stored: Turn) -> Turn:
        (turn,) = await self._context.ops.running.as_of_now([stored], brief=True)
        head = json.dumps({"type": "turn", "conversation_id": turn.conversation_id})[:-1]
        await self._socket.send_text(f'{head},"turn":{turn.model_dump_json()}}}')
        return turn
