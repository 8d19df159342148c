"""One module a resource. The app picks up these names from each:

- `router`: under /api/v1, for signed-in callers
- `public`: under /api/v1, for anyone
- `root`: outside the prefix, doing its own checks
- `on_start(context)`: awaited before the module's first request
"""
