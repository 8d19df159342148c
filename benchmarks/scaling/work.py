from collections.abc import Callable
from typing import TypeAlias

Work: TypeAlias = Callable[[], object]
#: Prepares the work for so many times the usual size. Only the work is measured.
Case: TypeAlias = Callable[[int], Work]
#: By what grows, and then by variant.
Cases: TypeAlias = dict[str, dict[str, Case]]
