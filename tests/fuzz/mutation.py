"""Small changes to real input. They reach deeper than random bytes, which the first check refuses."""

import ast
import json
import re
from functools import cache
from pathlib import Path

import greenroom

#: Half an emoji, NUL, digits that `int` refuses or that are not ASCII, and what means something to one of the parsers.
ODD_TEXT = (
    *("", " ", "\n", "\r", "\t", "\0", "\ud83c", "\udf27", "\U0001f327", "\u2028", "\x85", "\ufeff", "\xa0", "\xe9"),
    *("\xb2", "\u0663", "9" * 5000, "-1", "1e999", "NaN", "null", "true", "..", "/", "\\", '"', "'", "%", "*", "$"),
    *("{", "}", "[", "]", "{}", "[]", ":", ": ", ",", "#", " # ", "<think>", "</think>", "```", "${A}", "{{a}}"),
    *("http://[", "http://a:b", "data:;base64,", "0001-01-01T00:00:00+01:00", "9999-12-31T23:59:59-01:00"),
)
ODD_VALUES = (None, True, False, 0, -1, 7, 0.5, 2**31, 2**63, 10**400, 1e308, float("inf"), float("nan"), [], {}, [[]])


@cache
def words_in(*modules):
    """The short strings in these parts of the source: the keys and kinds that a parser tells apart."""
    root = Path(greenroom.__file__).parent
    files = sorted(file for module in modules for file in (*root.glob(f"{module}.py"), *root.glob(f"{module}/**/*.py")))
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text("utf-8")))]
    texts = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    assert texts, f"no source in {modules}"
    return sorted(text for text in texts if re.fullmatch(r"[\w$./|-]{1,50}", text))


def any_text(random, words=()):
    if words and random.random() < 0.6:
        return random.choice(words)
    return "".join(random.choices([*ODD_TEXT, "a", "b c"], k=random.choice([1, 1, 2, 5])))


def any_value(random, words=(), depth=2):
    kind = random.randrange(6 if depth else 4)
    if kind < 4:
        return any_text(random, words) if kind < 2 else json.loads(json.dumps(random.choice(ODD_VALUES)))
    items = [any_value(random, words, depth - 1) for _ in range(random.randint(1, 3))]
    return items if kind == 4 else {any_text(random, words): item for item in items}


def mutated(value, random, words=()):
    """A copy with one to three changes."""
    holder = json.loads(json.dumps([[value]]))[0]
    for _ in range(random.choice([1, 1, 2, 3])):
        places = list(_places(holder))
        container, key = random.choice(places)
        old, way = container[key], random.randrange(8)
        if way == 0 and container is not holder:
            del container[key]
        elif way == 1:
            other, other_key = random.choice(places)
            container[key] = json.loads(json.dumps(other[other_key]))
        elif way < 4 and isinstance(old, dict):
            old[any_text(random, words)] = any_value(random, words)
        elif way < 4 and isinstance(old, list) and old:
            old.insert(random.randrange(len(old)), json.loads(json.dumps(random.choice(old))))
        elif way < 5 and isinstance(old, str):
            container[key] = mutated_text(old, random, words)
        else:
            container[key] = any_value(random, words)
    return holder[0]


def mutated_text(text, random, words=()):
    """JSON within the text is mostly changed as JSON, so that it still parses."""
    if (found := re.search(r"[\[{].*[\]}]", text, re.S)) and random.random() < 0.85:
        try:
            value = json.loads(found[0])
        except ValueError:
            return garbled(text, random, words)
        return text[: found.start()] + spelt(mutated(value, random, words)) + text[found.end() :]
    return garbled(text, random, words)


def spelt(value):
    """1e999 is valid JSON, and Python reads it as infinity."""
    return json.dumps(value).replace("Infinity", "1e999")


def garbled(text, random, words=()):
    """With something put in, left out or repeated, or with its end cut off."""
    for _ in range(random.choice([1, 1, 2, 4])):
        start = random.randint(0, len(text))
        end = start + random.choice([0, 1, 3, 20])
        middle = random.choice([any_text(random, words), any_text(random, words), "", text[start:end] * 2])
        text = text[:start] + middle + ("" if random.random() < 0.05 else text[end:])
    return text


def garbled_bytes(data, random):
    changed = bytearray(data)
    for _ in range(random.choice([1, 1, 2, 4])):
        at = random.randint(0, len(changed))
        changed[at : at + random.choice([0, 1, 1, 1, 8])] = random.randbytes(random.choice([0, 1, 1, 1]))
    return bytes(changed)


def cut(data, random):
    """Text or bytes in pieces of any size."""
    longest, start = random.choice([1, 7, 300] if len(data) < 2000 else [300, 3000]), 0
    while start < len(data):
        yield data[start : (start := start + random.randint(1, longest))]


def strictly_read(text):
    """As a browser would, and only if UTF-8 can hold it."""

    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text.encode(), parse_constant=refuse)


def _places(container):
    for key in list(container) if isinstance(container, dict) else range(len(container)):
        yield container, key
        if isinstance(container[key], dict | list):
            yield from _places(container[key])
