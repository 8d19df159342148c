"""A test as the API shows it."""

from functools import lru_cache

from pydantic import Field

from greenroom.core.errors import InputError
from greenroom.core.values import Value
from greenroom.testing.outline import Outline
from greenroom.testing.results import Outcome


class TestListing(Value):
    path: str
    name: str
    agent: str | None = None
    problem: str | None = Field(default=None, description="Why the file cannot be read.")
    last_status: Outcome | None = None


class TestText(Value):
    path: str
    text: str
    revision: str | None = Field(default=None, description="Of the saved test; send it back to save over it.")
    outline: Outline | None = Field(default=None, description="Null when the text has a problem.")
    problem: str | None = None


def described(path: str, text: str, depth: int, revision: str | None = None) -> TestText:
    from greenroom.testing.case import parse_case
    from greenroom.testing.editing import outline_of

    try:
        return TestText(
            path=path, text=text, revision=revision, outline=outline_of(parse_case(text, path, None, depth))
        )
    except InputError as error:
        return TestText(path=path, text=text, revision=revision, problem=str(error))


@lru_cache(maxsize=4096)
def listed(path: str, text: str, depth: int) -> TestListing:
    from greenroom.testing.case import parse_case, stem

    try:
        case = parse_case(text, path, None, depth)
    except InputError as error:
        return TestListing(path=path, name=stem(path), problem=str(error))
    return TestListing(path=path, name=case.name, agent=case.settings.agent)
