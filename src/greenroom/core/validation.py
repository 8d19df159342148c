"""Says a validation error in the user's words, with the likely fix. It never repeats a value, which may be a secret."""

import difflib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from greenroom.core.errors import InputError

ModelT = TypeVar("ModelT", bound=BaseModel)

_WANTED = {
    "string_type": "must be text",
    "dict_type": "must be a mapping of names to values",
    "model_type": "must be a mapping of names to values",
    "model_attributes_type": "must be a mapping of names to values",
    "list_type": "must be a list",
    "int_parsing": "must be a whole number",
    "int_from_float": "must be a whole number",
    "float_parsing": "must be a number",
    "bool_parsing": "must be true or false",
}


def suggestion(word: str, choices: Iterable[str]) -> str:
    known = sorted(choices)
    if close := difflib.get_close_matches(word.strip().lower().replace("-", "_"), known, n=1, cutoff=0.55):
        return f'Did you mean "{close[0]}"?'
    return f"Choose from: {', '.join(known)}." if known else "Remove it."


def explain(error: Mapping[str, Any], model: type[BaseModel] | None, location: Sequence[str | int]) -> str:
    path = ".".join(map(str, location))
    if error["type"] == "extra_forbidden":
        key = str(error["loc"][-1])
        advice = suggestion(key, _keys_at(model, error["loc"][:-1])) if model else "Remove it."
        return f'unknown key "{key}". {advice}'
    if error["type"] == "missing":
        key = str(error["loc"][-1])
        return f'"{key}" is missing{f" from {path}" if path and location[-1] != key else ""}. Add it.'
    if error["type"] == "value_error":
        return f"{path}: {error['ctx']['error']}" if path else str(error["ctx"]["error"])
    wanted = _WANTED.get(error["type"]) or str(error["msg"]).replace("Input should", "must").replace(
        "String should", "must"
    )
    return f"{path or 'the whole'} {wanted}."


def validated(model: type[ModelT], data: object, where: str = "") -> ModelT:
    """For values that come from no file. Raises InputError."""
    try:
        return model.model_validate(data)
    except ValidationError as failure:
        error = max(failure.errors(), key=lambda each: (each["type"] == "extra_forbidden", len(each["loc"])))
        raise InputError(f"{where}{': ' if where else ''}{explain(error, model, error['loc'])}") from None


def _keys_at(model: type[BaseModel], location: Sequence[str | int]) -> Iterable[str]:
    entering = False
    for index, key in enumerate(location):
        field = model.model_fields.get(str(key))
        # The key after a mapping of models is the user's own name for an entry, even if a field is called the same.
        if field is None or entering:
            entering = False
            continue
        model = next(_models_in(field.annotation), model)
        entering = str(field.annotation).startswith("dict[") and index < len(location) - 1
    return model.model_fields


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
