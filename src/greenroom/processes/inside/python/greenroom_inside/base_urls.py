"""Gives OpenAI's clients the real address back, where Greenroom has put the tap in its place.

Behind any other address, LiteLLM no longer sends tools by Responses, and LangChain and the Agents SDK stop asking for
usage. The code inside sees these calls without the tap.
"""

from __future__ import annotations

import functools
import os
from typing import Any

_VARIABLES = ("OPENAI_BASE_URL", "OPENAI_API_BASE")
_TAP = os.environ["GREENROOM_LINK"].removesuffix("/inside")
_UPSTREAM = os.environ["GREENROOM_OPENAI_UPSTREAM"]


def restore(_: Any) -> None:
    for name in _VARIABLES:
        if os.environ.get(name) == _TAP:
            _set_upstream(name)


def _set_upstream(name: str) -> None:
    os.environ[name] = _UPSTREAM
    # A child in another language has only the tap.
    os.putenv(name, _TAP)


def patch_langchain(module: Any) -> None:
    """LangChain takes a variable for a sign of another server, whatever address it holds."""
    construct = module.BaseChatOpenAI.__init__

    @functools.wraps(construct)
    def without_variables(self: Any, *args: Any, **kwargs: Any) -> None:
        hidden = [name for name in _VARIABLES if os.environ.get(name) == _UPSTREAM == "https://api.openai.com/v1"]
        for name in hidden:
            os.environ.pop(name, None)
        try:
            construct(self, *args, **kwargs)
        finally:
            for name in hidden:
                _set_upstream(name)

    module.BaseChatOpenAI.__init__ = without_variables
