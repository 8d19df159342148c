"""One branch of a conversation, to read or to paste into a bug report."""

import re
from collections.abc import Iterator, Sequence

from greenroom.core.json import jsontext
from greenroom.core.turn import Turn
from greenroom.core.turn.parts import FilePart, Part, ReasoningPart, TextPart, ToolCallPart
from greenroom.engine.plan import branch
from greenroom.store.chat.conversations import ConversationRecord


def as_markdown(conversation: ConversationRecord, turns: Sequence[Turn], last_id: str | None) -> str:
    shown = branch(turns, last_id or (turns[-1].id if turns else None))
    blocks = [
        f"# {_literal(conversation.title or 'New conversation')}",
        f"With {_literal(conversation.agent_name)}, begun {conversation.created_at[:16].replace('T', ' ')} UTC.",
        *(block for turn in shown for block in (*_asked(turn), *_answered(turn))),
    ]
    if others := len(turns) - len(shown):
        blocks.append(f"*Not shown: {others} other turn{'s' * (others > 1)}. The JSON export has every branch.*")
    return "\n\n".join(filter(None, blocks)) + "\n"


def _asked(turn: Turn) -> Iterator[str]:
    given = turn.input
    yield "## User"
    yield _fenced(given.text) if given.is_json else _literal(given.text).replace("\n", "  \n")
    for answer in () if given.text else given.answers:
        if answer.arguments is not None:
            yield from ("Approved with other arguments:", _fenced(jsontext.dumps(answer.arguments)))
        elif answer.approved is not None:
            yield "Approved." if answer.approved else "Refused."
        else:
            yield _fenced(answer.text or answer.error or jsontext.as_text(answer.result))
    for file in given.files:
        yield f"Attached: {_literal(file.name)} ({file.media_type})"


def _answered(turn: Turn) -> Iterator[str]:
    yield f"## {_literal(turn.agent_name or 'Agent')}"
    for part in turn.parts:
        yield from _part(part)
    for item in turn.pending:
        yield f"**Waits for {item.kind}:** {_literal(item.prompt)}"
    if turn.error:
        yield f"**Failed:** {_literal(turn.error.message)}"
    least = "at least " if any(gap.about == "usage" for gap in turn.gaps) else ""
    facts = [
        {"cancelled": "Stopped", "running": "Still running"}.get(turn.status),
        turn.truncated and "Cut short by the token limit",
        turn.latency_ms is not None and f"{turn.latency_ms:,.0f} ms",
        turn.usage and turn.usage.input_tokens is not None and f"{least}{turn.usage.input_tokens:,} tokens in",
        turn.usage and turn.usage.output_tokens is not None and f"{least}{turn.usage.output_tokens:,} tokens out",
        turn.cost_usd is not None and f"{least}${turn.cost_usd:.6f}",
    ]
    if known := [fact for fact in facts if isinstance(fact, str)]:
        yield f"*{' · '.join(known)}*"


def _part(part: Part) -> Iterator[str]:
    if isinstance(part, TextPart):
        yield _with_fence_closed(part.text.strip())
    elif isinstance(part, ReasoningPart) and part.text.strip():
        yield "\n".join(f"> {line}".rstrip() for line in ("**Reasoning**", "", *part.text.strip().splitlines()))
    elif isinstance(part, ToolCallPart):
        yield f"**Tool call:** {_literal(part.name)}{' (malformed arguments)' if part.malformed else ''}"
        yield _fenced(part.text)
        if part.answered:
            yield f"{'Result' if part.error is None else 'Error'}{' (mocked)' if part.answered_by == 'mock' else ''}:"
            yield _fenced(part.outcome)
    elif isinstance(part, FilePart):
        yield f"File: {_literal(part.name or part.media_type or 'unnamed')}"


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return text and f"{fence}{'json' if jsontext.is_json(text) else ''}\n{text}\n{fence}"


def _with_fence_closed(text: str) -> str:
    """A reply that was stopped inside a code block would swallow the rest of the page."""
    opened = ""
    for fence, rest in re.findall(r"^ {0,3}(`{3,}|~{3,})([^`\n]*)$", text, re.MULTILINE):
        if not opened:
            opened = fence
        elif fence.startswith(opened) and not rest.strip():
            opened = ""
    return f"{text}\n{opened}" if opened else text


def _literal(text: str) -> str:
    """What a person typed shows as typed. An underscore within a word needs no escape."""
    return re.sub(r"[\\`*<\[#]|(?<!\w)_|_(?!\w)", r"\\\g<0>", text)
