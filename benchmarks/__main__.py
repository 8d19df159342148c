"""Prints each figure beside its goal. Name some benchmarks to run only those."""

import pkgutil
import sys

_BENCHMARKS = {
    "launch": "launch:measure",
    "first-token": "streaming:first_token",
    "streams": "streaming:many_streams",
    "memory": "streaming:memory",
    "tests": "suite:measure",
    "replay": "recordings:replaying",
    "record": "recordings:recording",
    "long-recording": "recordings:long_turn",
    "watching": "watching:measure",
    "rows": "rows:measure",
    "rate-limit": "rate_limit:measure",
    "edit-loop": "edit_loop:measure",
    "page": "page:measure",
    "scaling": "scaling:measure",
    "search": "search:results",
    "storage": "storage:measure",
}

names = sys.argv[1:] or list(_BENCHMARKS)
if unknown := set(names) - _BENCHMARKS.keys():
    sys.exit(f"No benchmark is called {', '.join(unknown)}. Choose from: {', '.join(_BENCHMARKS)}.")
for name in names:
    for result in pkgutil.resolve_name(f"benchmarks.{_BENCHMARKS[name]}")():
        verdict = "met   " if result.met else "MISSED"
        print(f"{verdict} {result.what}: {result.measured}. Goal: {result.goal}.", flush=True)
