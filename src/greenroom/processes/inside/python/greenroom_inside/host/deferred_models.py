"""The OpenAI and Google SDKs put off building their Pydantic models from their import to the first reply."""

from __future__ import annotations

import sys
from typing import Any

from . import sources

_EVENTS = "openai.types.responses:ResponseStreamEvent"


def built() -> set[str]:
    """The libraries' deferred models that have been built by now, as module:name."""
    base = getattr(sys.modules.get("pydantic.main"), "BaseModel", None)
    classes: list[Any] = [base] if base else []
    found = set()
    for model in classes:
        classes += type.__subclasses__(model)
        names = vars(model)
        if names.get("__pydantic_complete__") and names.get("model_config", {}).get("defer_build"):
            module, name = sys.modules.get(model.__module__), model.__name__
            if sources.is_installed(sources.file_of(module)) and vars(module).get(name) is model:
                found.add(f"{model.__module__}:{name}")
    return found | {_EVENTS} if "openai.resources.responses" in sys.modules else found


def build(name: str) -> None:
    module, _, model = name.partition(":")
    kind = getattr(sys.modules[module], model)
    if name == _EVENTS:
        # It is a union, whose validator the SDK builds and keeps when it reads the first event.
        sys.modules["openai._models"].construct_type(type_=kind, value={"type": "response.created", "response": {}})
    else:
        kind.model_rebuild(raise_errors=False)
