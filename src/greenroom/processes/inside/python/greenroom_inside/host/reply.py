"""What a framework module writes to. Each method sends the message of the same name, with its arguments as fields."""

from __future__ import annotations

import copy
import os
import threading
from collections.abc import Callable
from typing import Any


class Reply:
    """Values may be models, dataclasses or anything else that has a JSON form. Any thread may write.

    A `key` names a block: pieces with the same key join. The default block ends after a tool result.
    """

    def __init__(self, send: Callable[..., None]) -> None:
        self._send_message = send
        self._speaker: tuple[str | None, str | None] = (None, None)
        # The replies of sub-agents share these two.
        self._announced: list[tuple[str | None, str | None]] = [self._speaker]
        self._lock = threading.Lock()

    def _send(self, kind: str, **fields: Any) -> None:
        with self._lock:
            if self._announced != [self._speaker]:
                self._announced[:] = [self._speaker]
                self._send_message("speak_as", step_id=self._speaker[0], author=self._speaker[1])
            self._send_message(kind, **fields)

    def text(self, piece: str, key: str = "") -> None:
        if piece:
            self._send("text", piece=piece, key=key)

    def reasoning(self, piece: str, key: str = "") -> None:
        if piece:
            self._send("reasoning", piece=piece, key=key)

    def restate(self, part: str, whole: str, key: str = "") -> None:
        """The whole block of "text" or "reasoning" so far."""
        self._send("restate", part=part, whole=whole, key=key)

    def output(self, value: Any) -> None:
        """A structured answer. As JSON, it becomes the turn's text in place of the last round's."""
        self._send("output", value=value)

    def tool_call(self, call_id: str, name: str, arguments: Any) -> None:
        """`arguments` are whole: a value, or text as the model sent it. A repeated id is the same call."""
        self._send("tool_call", call_id=call_id, name=name, arguments=arguments)

    def tool_result(
        self, call_id: str, result: Any = None, *, error: str | None = None, name: str | None = None
    ) -> None:
        """The call may be one that an earlier turn left open."""
        self._send("tool_result", call_id=call_id, result=result, error=error, name=name)

    def file(self, url: str, media_type: str | None = None, name: str | None = None) -> None:
        self._send("file", url=url, media_type=media_type, name=name)

    def log(self, text: str, level: str = "info") -> None:
        self._send("log", text=text, level=level)

    def start_step(self, step_kind: str, name: str, **fields: Any) -> str:
        """A sub-agent's `step_kind` is "agent". `fields` are those of Greenroom's Step."""
        step_id = os.urandom(8).hex()
        self._send("start_step", step_id=step_id, step_kind=step_kind, name=name, fields=fields)
        return step_id

    def end_step(self, step_id: str, **fields: Any) -> None:
        """A step left open is ended with the turn."""
        self._send("end_step", step_id=step_id, fields=fields)

    def speak_as(self, step_id: str | None, author: str | None = None) -> None:
        """Later parts and steps belong to this step, and to this sub-agent."""
        self._speaker = step_id, author

    def sub_agent(self, name: str, **fields: Any) -> tuple[str, Reply]:
        """Starts a step, and gives a reply that speaks inside it while this one goes on as it was."""
        step_id, inner = self.start_step("agent", name, **fields), copy.copy(self)
        inner.speak_as(step_id, name)
        return step_id, inner

    def usage(
        self,
        input_tokens: int | None,
        output_tokens: int | None,
        *,
        cache_read_tokens: int | None = None,
        cache_write_tokens: int | None = None,
        key: str = "",
        model: str | None = None,
    ) -> None:
        """The last for a key counts, and keys add up. Input includes cached tokens, and output includes reasoning."""
        usage = {
            "input_tokens": input_tokens,
            "output_tokens": output_tokens,
            "cache_read_tokens": cache_read_tokens or None,
            "cache_write_tokens": cache_write_tokens or None,
        }
        self._send("usage", usage=usage, key=key, model=model)

    def pause(self, waits_for: str, call_id: str | None = None, prompt: str = "", editable: bool = False) -> None:
        """`waits_for` is "approval", "input" or "authorization". What resuming needs goes in the history."""
        self._send("pause", waits_for=waits_for, call_id=call_id, prompt=prompt, editable=editable)

    def state(self, state: Any) -> None:
        """The agent's whole state."""
        self._send("state", state=state)

    def history(self, items: list[Any], **rest: Any) -> None:
        """What a child turn gets as `turn.history`. Keep `rest` small, and start `items` with the parent's."""
        self._send("history", history={"items": items, **rest})
