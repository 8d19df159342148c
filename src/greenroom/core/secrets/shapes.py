"""Recognises a secret in any text by how it is written.

The rules are Greenroom's own, because a scanner's rule set cannot say where a secret may be starting in a text that
is still arriving. Each rule starts with fixed text and has a longest match, so the time stays linear.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import NamedTuple

#: What people write where no secret is needed, or in an example.
_PLACEHOLDER = re.compile(
    r"ollama|unused|bearer|lm-studio|not-needed|anything|pass(word)?|postgres|changeme|example|(en|dis)abled"
    r"|required|optional|default|[*x.]+|\$\w+|\$?\{\w*\}|%s",
    re.I,
)
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
_RUNS = re.compile(r"[A-Za-z0-9]{8,}")
_SHORTEST_TOKEN = 10
_LONGEST = 13_200
_LONGEST_REMEMBERED = 200
_KEY = r"[\w-]"
_IN_LOGIN = r"""[^\s/?#"'<>\[\]\\`]"""
_ASSIGNED = r"""[\w.~+/=!@#%^*-]"""
_ASSIGNS = r"""\\?["']? ?[:=] ?\\?["']?"""
_PEM = r"[\w\s+/=\\:,]"
_NAMES = ("api_key", "api-key", "apiKey", "password", "secret", "secret_key", "secret_access_key", "access_token")


class Found(NamedTuple):
    start: int
    end: int
    name: str


class _Rule(NamedTuple):
    name: str
    starts: tuple[str, ...]
    #: What follows the start. If it has a group, that alone is the secret.
    rest: str
    #: What may follow the start while the rest has not all arrived.
    so_far: str
    #: The start does not count after one of these, where it is the middle of a word.
    not_after: str = r"[A-Za-z0-9_-]"
    #: Prose and code can be written this way too, so the value must look like a token.
    needs_token: bool = False


def _key(name: str, starts: str, shortest: int, letters: str = _KEY) -> _Rule:
    rest, so_far = f"{letters}{{{shortest},1000}}", f"{letters}{{0,1000}}"
    return _Rule(name, tuple(starts.split()), rest, so_far, needs_token=True)


_RULES = (
    _key("ANTHROPIC_KEY", "sk-ant-", 12),
    _key("PROVIDER_KEY", "sk- gsk_ xai- pplx- nvapi- tvly- lsv2_ pcsk_ hf_ r8_", 20),
    _key("GOOGLE_KEY", "AIza ya29. GOCSPX-", 24),
    _key("GITHUB_KEY", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", 20),
    _key("SLACK_KEY", "xoxb- xoxp- xoxa- xoxs- xapp-", 16),
    _key("STRIPE_KEY", "sk_live_ sk_test_ rk_live_ rk_test_ whsec_", 12),
    _key("SERVICE_KEY", "glpat- npm_ pypi-AgE shpat_ sb_secret_ dop_v1_", 20),
    _key("SENDGRID_KEY", "SG.", 60, r"[\w.-]"),
    _Rule("AWS_KEY", ("AKIA", "ASIA"), r"[A-Z0-9]{16}\b", r"[A-Z0-9]{0,16}"),
    _Rule("WEB_TOKEN", ("eyJ",), r"[\w-]{8,2000}+\.[\w-]{8,8000}+\.[\w-]{8,2000}", r"[\w.-]{0,12002}"),
    _Rule(
        "PRIVATE_KEY_BLOCK",
        ("-----BEGIN ",),
        rf"[A-Z ]{{0,20}}PRIVATE KEY(?: BLOCK)?-----(?:{_PEM}|-(?!-)){{40,13000}}+(?:-----END [A-Z ]{{0,40}}-----)?",
        rf"[A-Z ]{{0,40}}+(?:-{{1,5}}+(?:{_PEM}|-(?=[^-])){{0,13000}}+(?:-{{1,5}}+[A-Z ]{{0,44}}+-{{0,4}})?)?",
        not_after="-",
    ),
    _Rule(
        "URL_PASSWORD",
        ("://",),
        rf"(?:(?!:){_IN_LOGIN}){{0,200}}+:({_IN_LOGIN}{{1,300}})@",
        f"{_IN_LOGIN}{{0,502}}",
        ":",
    ),
    _Rule("BEARER_VALUE", ("Bearer ",), r"([\w.~+/=-]{16,12000})", r"[\w.~+/=-]{0,12000}", needs_token=True),
    _Rule(
        "NAMED_SECRET",
        (*_NAMES, *map(str.upper, _NAMES), "Password"),
        rf"{_ASSIGNS}({_ASSIGNED}{{8,1000}}+)(?![(\[])",
        rf"""[\\"' :=]{{0,7}}+{_ASSIGNED}{{0,1000}}""",
        not_after="[A-Za-z0-9]",
        needs_token=True,
    ),
)
#: Every secret of one shape has the same mask, so these names stand for no one value.
MASK_NAMES = frozenset(rule.name for rule in _RULES)
_SECRET_FIELD = re.compile(rf"(?:^|[_-])(?:{'|'.join(_NAMES)})$", re.I)


def is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(value))


def is_uuid(value: str) -> bool:
    return bool(_UUID.fullmatch(value))


def looks_like_token(value: str) -> bool:
    """Generated, not written: `acme-europe` and `gpt-4o-2024-08-06` are words and numbers with punctuation between."""
    if len(value) < _SHORTEST_TOKEN or " " in value:
        return False
    return is_uuid(value) or any(map(_is_random, _RUNS.findall(value)))


def _is_random(run: str) -> bool:
    if run.isalpha():
        return len(run) >= 16 and len(run) / 4 < sum(map(str.isupper, run)) < len(run)
    return not run.isdigit()


def is_secret_field(name: str, value: str) -> bool:
    """For data that an agent returns, where `key` and `next_page_token` are everyday names."""
    return _SHORTEST_TOKEN <= len(value) <= 1000 and bool(_SECRET_FIELD.search(name[-40:])) and looks_like_token(value)


def found_in(text: str) -> Iterable[Found]:
    return _found_in_short(text) if len(text) <= _LONGEST_REMEMBERED else _search(text)


# The same keys, names and ids come in event after event.
@lru_cache(maxsize=2048)
def _found_in_short(text: str) -> tuple[Found, ...]:
    return tuple(_search(text))


def _search(text: str) -> Iterator[Found]:
    pattern, rules = _whole()
    position = 0
    while match := pattern.search(text, position):
        assert match.lastindex and match.lastgroup
        rule = rules[match.lastgroup]
        start, end = match.span(match.lastindex + 1 if _has_group(rule.rest) else 0)
        value = text[start:end]
        position = match.end()
        if not is_placeholder(value) and (not rule.needs_token or looks_like_token(value)):
            yield Found(start, end, rule.name)


def extents(text: str) -> Iterator[tuple[int, int]]:
    """Each stretch that is recognised only as a whole, such as a secret with the name before it."""
    return (match.span() for match in _whole()[0].finditer(text))


def unfinished_from(text: str) -> int:
    """Where a secret may be starting at the end of the text; else its length."""
    match = _unfinished().search(text, max(0, len(text) - _LONGEST))
    return match.start() if match else len(text)


def _start(letter: str, others: list[str], rule: _Rule) -> str:
    # The first letter comes before the look back, which lets the search skip ahead. An escape such as \n ends a word.
    second = "".join(sorted({re.escape(other[0]) for other in others}))
    return rf"{re.escape(letter)}(?![^{second}])(?:(?<!{rule.not_after}.)|(?<=\\[nrt].)|(?<=%[23][0-9A-D].))"


@cache
def _has_group(pattern: str) -> bool:
    return bool(re.search(r"\((?![?\\])", pattern))


def _by_first_letter() -> Iterator[tuple[_Rule, str, list[str]]]:
    for rule in _RULES:
        for letter in dict.fromkeys(start[0] for start in rule.starts):
            others = [start[1:] for start in rule.starts if start[0] == letter]
            yield rule, _start(letter, others, rule), others


@cache
def _whole() -> tuple[re.Pattern[str], dict[str, _Rule]]:
    choices, rules = [], {}
    for index, (rule, first, others) in enumerate(_by_first_letter()):
        rules[f"rule{index}"] = rule
        choices.append(f"{first}(?P<rule{index}>(?:{'|'.join(map(re.escape, others))}){rule.rest})")
    return re.compile("|".join(choices), re.ASCII), rules


@cache
def _unfinished() -> re.Pattern[str]:
    choices = []
    for rule, first, others in _by_first_letter():
        begun = dict.fromkeys(re.escape(other[:length]) for other in others for length in range(len(other)))
        choices.append(rf"{first}(?:(?:{'|'.join(map(re.escape, others))})(?>{rule.so_far})|{'|'.join(begun)})\Z")
    return re.compile("|".join(choices), re.ASCII)
