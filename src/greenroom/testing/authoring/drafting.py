"""Writes a conversation down as a test."""

import re
import textwrap
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace

from greenroom.core.json import jsontext
from greenroom.core.secrets.redaction import Redactor
from greenroom.core.tools import Mocks
from greenroom.core.turn import Answer, FileRef, Turn
from greenroom.core.turn.transcript import Document
from greenroom.core.values import JsonObject
from greenroom.testing.authoring.editing import short_form
from greenroom.testing.authoring.suggestions import suggested
from greenroom.testing.format import yaml_text
from greenroom.testing.format.case import FORMAT_VERSION, SUFFIXES

_WINDOWS_DEVICES = re.compile(r"con|prn|aux|nul|com\d|lpt\d")


def draft(
    name: str,
    settings: JsonObject,
    turns: Sequence[Turn],
    changes: Sequence[JsonObject],
    documents: Mapping[str, Document],
) -> str:
    """`turns` are one branch. `settings` say what the agent is, and `changes` which of them each turn changed.

    None of these may hold a secret.
    """
    shared = all(turn.input.mocks == turns[0].input.mocks for turn in turns)
    head = {"version": FORMAT_VERSION, "name": name, **settings}
    if shared and turns[0].input.mocks:
        head["mocks"] = _mocks(turns[0].input.mocks)
    lines = [
        line for key, value in head.items() for line in yaml_text.entry(key, value, spread=key in ("mocks", "tools"))
    ]
    lines.append("steps:")
    said = ""
    for index, turn in enumerate(turns):
        said += f"\n{turn.input.text}"
        answering = bool(turn.input.answers) and index > 0
        fields = _answer(turn.input.answers, turns[index - 1]) if answering else _message(turn, documents)
        if turn.input.mocks and not shared:
            fields["mocks"] = _mocks(turn.input.mocks)
        if changes[index]:
            fields["settings"] = changes[index]
        for kind, each in [("send_answer" if answering else "send_user_message", fields), *suggested(turn, said)]:
            lines += yaml_text.item({kind: short_form(kind, each)}, 2)
    return "\n".join([*lines, ""])


def file_name(title: str, number: int = 1) -> str:
    """One that every file system takes."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFC", title).lower())
    stem = "-".join(words)[:48].strip("-") or "test"
    return f"{stem}{f'-{number}' if number > 1 or _WINDOWS_DEVICES.fullmatch(stem) else ''}{SUFFIXES[0]}"


def without_secrets(document: Document, redactor: Redactor) -> Document:
    data = redactor.text(document.data.decode("latin-1")).encode("latin-1")
    return replace(document, data=data, text=document.text and redactor.text(document.text))


def _mocks(mocks: Mocks) -> JsonObject:
    return {
        tool: [mock.model_dump(exclude_defaults=True) for mock in entry]
        if isinstance(entry, list)
        else entry.model_dump(exclude_defaults=True)
        for tool, entry in mocks.items()
    }


def _message(turn: Turn, documents: Mapping[str, Document]) -> JsonObject:
    given = turn.input
    fields: JsonObject = {"text": given.text} if given.text.strip() else {}
    if given.is_json and (value := jsontext.parse_or_text(given.text)) not in (given.text, None, []):
        fields = {"json_input": value}
    elif not given.is_json and isinstance(jsontext.parse_or_text(given.text), dict):
        fields["plain"] = True
    if files := [_file(file, documents[file.id]) for file in given.files if file.id in documents]:
        fields["files"] = files
    return fields or {"text": "(The file was removed.)"}


def _file(file: FileRef, document: Document) -> JsonObject:
    """As the agent got it: the text that was read from it, or the file itself."""
    if file.sent_as != "native" and document.text:
        return {"name": file.name, "text": document.text}
    if document.text and document.text.encode() == document.data:
        return {"name": file.name, "media_type": file.media_type, "text": document.text}
    lines = re.findall(".{1,100}", document.base64)
    return {"name": file.name, "media_type": file.media_type, "base64": "\n".join(lines)}


def _answer(answers: Sequence[Answer], parent: Turn) -> JsonObject:
    names = {call.id: call.name for call in parent.tool_calls}
    is_plain = len(answers) == 1 and not answers[0].text and answers[0].arguments is None
    if is_plain and [item.kind for item in parent.pending] == ["approval"]:
        return {"text": "yes" if answers[0].approved else "no"}
    # Calls of one tool are answered in the order in which they were made.
    order = [*(item.call_id for item in parent.pending), *names]
    calls = []
    for answer in sorted(answers, key=lambda each: order.index(each.call_id) if each.call_id in order else 0):
        tool = {"tool": names[answer.call_id]} if answer.call_id in names else {}
        calls.append({**tool, **answer.model_dump(exclude={"call_id"}, exclude_none=True)})
    return {"text": calls[0]["text"]} if len(calls) == 1 and calls[0].keys() == {"text"} else {"calls": calls}


def title(text: str) -> str:
    return textwrap.shorten(text, 80, placeholder="...").removeprefix("...") or text.strip()[:80] or "Untitled test"
