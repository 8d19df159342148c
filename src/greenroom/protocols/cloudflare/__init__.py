"""Cloudflare's chat agents: JSON frames over a WebSocket, with one Durable Object for each conversation."""

from greenroom.protocols.cloudflare.adapter import CloudflareAdapter

__all__ = ["CloudflareAdapter"]
