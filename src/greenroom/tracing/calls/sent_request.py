"""A request to a model's provider as it was sent, which is parsed once and masked once."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from greenroom.core.json import jsontext
from greenroom.core.secrets.redaction import Redactor
from greenroom.core.values import Json

#: A longer text is masked the same whatever its field is called.
_LONG_TEXT = 1000
_REMEMBERED_CHARACTERS = 8_000_000
_PER_ENTRY = 500


@dataclass(frozen=True)
class SentRequest:
    method: str
    #: Under the provider's base URL.
    path: str
    query: str
    #: With names in lower case.
    headers: Mapping[str, str]
    body: bytes
    traceparent: str | None
    #: The whole address, where the agent called it directly.
    url: str | None = None
    #: The agent's calls carry their turn's context, so one that names no turn is in none.
    has_context: bool = False
    _masked: dict[Redactor, Json] = field(default_factory=dict, init=False, compare=False)

    @cached_property
    def value(self) -> Json:
        return jsontext.parse_or_text(self.body.decode(errors="replace"))

    def masked(self, redactor: Redactor) -> Json:
        """`redactor` must learn no more secrets, as those of `Secrets` never do."""
        if redactor not in self._masked:
            self._masked[redactor] = _masked(self.value, redactor)
        return self._masked[redactor]


class _Repeats:
    """Each call repeats the prompt, tools and messages of the one before. They are masked once, and held once."""

    def __init__(self) -> None:
        self._known: dict[tuple[Redactor, bool, str], Json] = {}
        self._size = 0

    def masked(self, value: Json, redactor: Redactor) -> Json:
        text = jsontext.as_text(value)
        key = redactor, isinstance(value, str), text
        if key not in self._known:
            if self._size > _REMEMBERED_CHARACTERS:
                self._known, self._size = {}, 0
            self._known[key] = redactor.value(value)
            self._size += len(text) + _PER_ENTRY
        return self._known[key]


_repeats = _Repeats()


def _masked(request: Json, redactor: Redactor) -> Json:
    if not isinstance(request, dict) or redactor.value(list(request)) != list(request):
        return redactor.value(request)

    def masked(name: str, value: Json) -> Json:
        if isinstance(value, list):
            return [_repeats.masked(item, redactor) for item in value]
        if isinstance(value, str) and len(value) > _LONG_TEXT:
            return _repeats.masked(value, redactor)
        return redactor.value({name: value})[name]

    return {name: masked(name, value) for name, value in request.items()}
