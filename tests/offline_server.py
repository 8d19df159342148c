"""`greenroom` with no way out, for tests that make up addresses."""

import sys

from greenroom.cli import main
from greenroom.core.errors import TurnError
from greenroom.protocols.direct import DirectNetwork


def refuse(*_):
    raise TurnError("connection", "This server is offline.")


DirectNetwork.request = DirectNetwork.connect = refuse
sys.exit(main())
