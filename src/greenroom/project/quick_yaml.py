"""Parses everyday YAML with libyaml. With ruamel.yaml alone, a run of tests misses its goal in docs/performance.md."""

import re
from typing import Any

from yaml import YAMLError
from yaml.composer import Composer
from yaml.nodes import CollectionNode
from yaml.resolver import BaseResolver

try:
    from yaml.cyaml import CParser  # type: ignore[attr-defined]
except ImportError:  # PyYAML was built without libyaml
    CParser = None  # type: ignore[assignment,misc]

# libyaml knows only YAML 1.1. Here it may disagree with ruamel.yaml, which edits the files.
_DISPUTED = re.compile(
    r"""
    [\t\x85\u2028\u2029\ufeff] | \r(?!\n) | ^[ ]+\r?$  # odd white space
    | (?<![^\s\[{,:]) [&!?]                            # an anchor, a tag or an explicit key
    | [|>][-+\d]*\#                                    # a comment right after a block's mark
    | ^\.\.\.                                          # the end of a document
    """,
    re.M | re.X,
)


class _Composer(Composer, BaseResolver):
    """In Python, since libyaml's own would overflow the C stack on deep input."""

    def __init__(self, text: str) -> None:
        Composer.__init__(self)
        BaseResolver.__init__(self)
        parser = CParser(text)
        self.check_event, self.peek_event, self.get_event = parser.check_event, parser.peek_event, parser.get_event


def root_node(text: str) -> Any:
    """None if the text is empty, wrong or unusual: ruamel.yaml then decides, and explains."""
    if CParser is None or _DISPUTED.search(text):
        return None
    try:
        root = _Composer(text).get_single_node()
    except (YAMLError, ValueError):
        return None
    return root if isinstance(root, CollectionNode) else None
