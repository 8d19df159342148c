"""Whether text can be told from what lies behind it."""

import re
from collections.abc import Sequence

WHITE = "FFFFFF"
#: For the chip, where only drawing the page could tell.
MAY_BE_INVISIBLE = "the colour of text that may be invisible"
#: Levels of 255 by which two colours may differ and still look the same.
UNSEEN_DIFFERENCE = 12


def are_alike(one: Sequence[int], other: Sequence[int]) -> bool:
    return all(abs(mine - theirs) <= UNSEEN_DIFFERENCE for mine, theirs in zip(one, other, strict=True))


def are_alike_as_written(one: str, other: str) -> bool:
    """Each is a name, or ends in six hexadecimal digits."""
    levels = [bytes.fromhex(each[-6:]) for each in (one, other) if re.fullmatch(r"#?[\da-fA-F]{6,8}", each)]
    return are_alike(*levels) if len(levels) == 2 else bool(one) and one == other
