"""AG-UI: one POST a run, with the whole history in it, answered by a stream of typed events."""

from greenroom.protocols.ag_ui.adapter import AgUiAdapter

__all__ = ["AgUiAdapter"]
