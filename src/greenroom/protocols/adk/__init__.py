"""Google ADK's API server, which holds sessions and streams each run's events."""

from greenroom.protocols.adk.adapter import AdkAdapter

__all__ = ["AdkAdapter"]
