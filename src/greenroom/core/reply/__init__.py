"""What an adapter writes a reply to."""

from greenroom.core.reply.writer import Reply

__all__ = ["Reply"]
