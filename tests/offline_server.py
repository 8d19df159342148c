"""`greenroom` with no way out, for tests that make up addresses and commands."""

import asyncio
import sys

from greenroom.cli import main
from greenroom.core.errors import TurnError
from greenroom.net.direct import DirectNetwork

create_subprocess_exec = asyncio.create_subprocess_exec


def refuse(*_):
    raise TurnError("connection", "This server is offline.")


def stop_escapes(event, arguments):
    """For any way out but the network. The database's driver connects from C, so it is not seen here."""
    if event in ("socket.connect", "subprocess.Popen", "os.system", "os.exec", "os.posix_spawn"):
        # A library may ask `file` what kind of Python this is, and goes on without an answer.
        if arguments[0] != "file":
            print(f"ESCAPE STOPPED: {event} {arguments[:2]}", flush=True)
        raise PermissionError(1, "This server is offline")


def only_the_file_reader(*command, **options):
    """uvloop starts programs without an audit event."""
    if "greenroom.documents.worker" not in command:
        stop_escapes("subprocess.Popen", command)
    return create_subprocess_exec(*command, **options)


DirectNetwork.request = DirectNetwork.connect = refuse
asyncio.create_subprocess_exec = only_the_file_reader
sys.addaudithook(stop_escapes)
sys.exit(main())
