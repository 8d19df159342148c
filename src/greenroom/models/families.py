"""What the name of a model tells about the requests that its provider takes."""

import re
from typing import TypeAlias

Version: TypeAlias = tuple[int, int]
_GPT = re.compile(r"(?:^|[/:])gpt-(\d)(?:\.(\d+))?")
_O_SERIES = re.compile(r"(?:^|[/:])o\d(?:-|$)")
_CLAUDE = re.compile(r"claude-(?:[a-z]+-)?(\d+)(?:[-.](\d)(?!\d))?")


def _version(pattern: re.Pattern[str], model: str) -> Version:
    found = pattern.search(model.lower())
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)


def gpt_version(model: str) -> Version:
    """(0, 0) for any other model."""
    return _version(_GPT, model)


def claude_version(model: str) -> Version:
    """(0, 0) for any other model."""
    return _version(_CLAUDE, model)


def is_openai_reasoner(model: str) -> bool:
    return gpt_version(model) >= (5, 0) or bool(_O_SERIES.search(model))


def is_openai(model: str) -> bool:
    return any(gpt_version(model)) or is_openai_reasoner(model)


def openai_reasons(model: str, effort: object) -> bool:
    """GPT-5.1 to 5.4 reason only when asked to, and the first GPT-5 for chat never does."""
    if not is_openai_reasoner(model) or effort == "none" or "gpt-5-chat" in model:
        return False
    return bool(effort) or not (5, 1) <= gpt_version(model) <= (5, 4)


def chat_refuses_tools(model: str, effort: object) -> bool:
    """OpenAI and Azure take function tools for these only by Responses, unless reasoning is off."""
    return gpt_version(model) >= ((5, 4) if effort else (5, 6)) and effort != "none"
