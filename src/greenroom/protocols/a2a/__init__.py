"""A2A 0.3 and 1.0, over JSON-RPC and HTTP+JSON."""

from greenroom.protocols.a2a.adapter import A2aAdapter

__all__ = ["A2aAdapter"]
