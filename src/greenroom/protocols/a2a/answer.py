"""Chooses the reply's text. Artifacts are the answer; what is said in statuses is the answer only without them."""

from greenroom.core import jsontext
from greenroom.core.reply import Reply
from greenroom.core.values import Json, short_id


class AnswerText:
    def __init__(self, reply: Reply) -> None:
        self._reply = reply
        self._is_settled = False
        #: The blocks of status text that stand in for an answer, each with the id of its last message.
        self._provisional: list[tuple[str, str]] = []
        self._answers: list[str] = []
        self._data: dict[str, list[Json]] = {}

    def answer(self, key: str, text: str, *, append: bool) -> None:
        if not text:
            return
        if key not in self._answers:
            self._answers.append(key)
        self._settle(text)
        if append:
            self._reply.text(text, key)
        else:
            self._reply.restate("text", text, key)

    def data(self, key: str, values: list[Json], *, append: bool = False) -> None:
        if values:
            self._reply.alive()
            self._data[key] = [*(self._data.get(key, []) if append else []), *values]

    def progress(self, text: str, message_id: str) -> None:
        """It may be a note, a delta, or all the text so far."""
        if not text or self._is_settled:
            self._note(text)
            return
        key, last_id = self._provisional[-1] if self._provisional else ("", "")
        said = self._reply.received("text", key) if key else ""
        if said and text.startswith(said) and (len(text) > len(said) or message_id != last_id):
            self._reply.restate("text", text, key)
        elif said and ((message_id and message_id == last_id) or _reads_on(said, text)):
            self._reply.text(text, key)
        else:
            self._provisional.append((short_id(), message_id))
            self._reply.text(text, self._provisional[-1][0])

    def last_word(self, text: str) -> None:
        """The message of the status that completes the task."""
        if self._is_settled:
            self._note(text)
        else:
            self.answer(short_id(), text, append=False)

    def withdraw(self, text: str) -> None:
        """A question or a cause of failure, which may have come as progress first."""
        if self._provisional and self._reply.received("text", self._provisional[-1][0]) == text:
            self._reply.retract("text", self._provisional.pop()[0])

    def finish(self) -> None:
        """Data is the answer of an agent that gave no text."""
        texts = [jsontext.dumps(value) for values in self._data.values() for value in values]
        has_text = self._is_settled
        for text in texts:
            if has_text:
                self._reply.log(f"Data: {text}")
            else:
                self.answer(short_id(), text, append=False)

    def _settle(self, answer: str) -> None:
        self._is_settled = True
        for key, _ in self._provisional:
            if (said := self._reply.received("text", key)) != answer:
                self._reply.log(said)
            self._reply.retract("text", key)
        self._provisional = []

    def _note(self, text: str) -> None:
        if all(text != self._reply.received("text", key) for key in self._answers):
            self._reply.log(text)


def _reads_on(said: str, text: str) -> bool:
    """A model's tokens meet at a space or within a word. A note of its own is a capitalised word, or several."""
    if said[-1].isspace() or text[0].isspace() or text[0] in ".,;:!?":
        return True
    return not text[0].isupper() and (" " not in said or " " not in text)
