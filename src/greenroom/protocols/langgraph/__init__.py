"""The LangGraph server, which holds threads as trees of checkpoints and streams each run."""

from greenroom.protocols.langgraph.adapter import LangGraphAdapter

__all__ = ["LangGraphAdapter"]
