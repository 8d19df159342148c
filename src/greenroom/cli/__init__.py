"""The command line. Each command is a module, imported when it is used."""

import gc
import sys
from importlib import import_module

from cyclopts import App, CycloptsError

from greenroom.core.errors import InputError, StorageError, TurnError
from greenroom.core.terminal import printable

COMMANDS = {
    "serve": "Serve the web UI. `greenroom [TARGET]` is the same.",
    "send": "Hold a conversation from the terminal.",
    "test": "Run test files.",
    "show": "Print a turn of the history, or one of its steps.",
    "run": "Start your agent with tracing switched on, and serve the web UI.",
    "mcp": "Serve this project to a coding assistant.",
    "secret": "Keep secrets in the encrypted store.",
    "user": "Manage the users of a team server.",
    "credits": "Manage a team's credits.",
    "copy": "Copy a laptop's data to a team server's database.",
    "runner": "Carry a team server's requests into this network.",
    "worker": "Run a team server's test jobs.",
}


def build_app() -> App:
    app = App(
        name="greenroom",
        help="Talk to any agent, see everything it did, keep it as a test.",
        result_action="return_value",
    )
    for name, summary in COMMANDS.items():
        app.command(f"greenroom.cli.{name}:{name}", name=name, help=summary)
    return app


def _load(command: str) -> None:
    """Imports make almost no garbage, and looking for it misses the goal for a run of tests."""
    gc.disable()
    import_module(f"greenroom.cli.{command}")
    gc.freeze()
    gc.enable()


def main() -> int:
    """Exit status: 0 all well, 1 a turn or a test failed, 2 wrong usage or a bad file."""
    # At the default threshold, 200 streams and a run of tests are slower: see docs/performance.md.
    gc.set_threshold(50_000, 10, 10)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    arguments = sys.argv[1:]
    if not arguments or arguments[0] not in (*COMMANDS, "--help", "-h", "--version"):
        arguments.insert(0, "serve")
    try:
        if arguments[0] in COMMANDS:
            _load(arguments[0])
        return int(build_app()(arguments, exit_on_error=False) or 0)
    except CycloptsError:
        return 2
    except (InputError, StorageError, TurnError) as error:
        print(printable(str(error)), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        return 141
    finally:
        # The interpreter would otherwise walk every object on its way out, which each test run waits for.
        gc.freeze()
