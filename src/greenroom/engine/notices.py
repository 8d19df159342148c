"""What the user should know about the process that serves a turn, and about what the agent remembers."""

from collections.abc import Sequence

from greenroom.core.turn import Turn
from greenroom.processes.command import Command
from greenroom.processes.started_agents import Started

#: Begins the notice about a file whose text lacks something.
LEFT_OUT = "Left out of the text of"
_NAMED_FILES = 3
_WITHOUT_SERVER = (
    "The agent's server is not running, so this conversation goes on with the agent itself. "
    "It is sent the messages above, but not what the server kept."
)
_NOT_HEARD = "This agent holds the history itself, and the messages above went to another, so it does not know them."
_WITHOUT_STOPPED_TURN = "The agent's own history leaves out the turn that you stopped, so it does not know of it."
_WITHOUT_STOPPED_REPLY = "The agent's session keeps no unfinished reply, so it does not know the one that you stopped."
_NOT_INSIDE = (
    "Greenroom's code did not load in this command, so its model calls are not seen. It loads in Python and Node, "
    "unless PYTHONPATH or NODE_OPTIONS is replaced or ignored. Otherwise name the model's address under `tap`."
)


def may_have_forgotten(started: Started, parent: Turn | None, *, agent_holds_history: bool) -> bool:
    if not (parent and parent.process_id and isinstance(started, Command)):
        return False
    return parent.process_id != started.process_id and (agent_holds_history or bool(parent.session))


def memory_notices(history: Sequence[Turn], *, has_moved: bool) -> list[str]:
    """Where the chat shows what the agent lacks. `has_moved` is for an agent that holds history, and is another now."""
    if has_moved:
        return [_NOT_HEARD] if any(turn.status != "failed" for turn in history) else []
    parent = history[-1]
    if parent.status != "cancelled":
        return []
    if parent.protocol == "python" and parent.session:
        return [_WITHOUT_STOPPED_TURN]
    return [_WITHOUT_STOPPED_REPLY] if parent.protocol == "adk" and parent.text else []


def process_notices(started: Started, parent: Turn | None, *, forgot: bool, rebuilt: bool) -> list[str]:
    notices = []
    is_new = parent is None or parent.process_id != started.process_id
    if parent and parent.protocol in ("langgraph", "adk") and not isinstance(started, Command):
        notices.append(_WITHOUT_SERVER)
    elif parent and parent.process_id and is_new:
        names = ", ".join(started.edited[:_NAMED_FILES]) + (" and others" * (len(started.edited) > _NAMED_FILES))
        notice = f"The agent was reloaded after an edit to {names}." if names else "The agent was restarted."
        if rebuilt:
            notice += " Its memory of the messages above was rebuilt, without running a tool or calling a model."
        elif forgot:
            notice += " It holds this conversation itself: unless it stores that, it has lost the messages above."
        elif isinstance(started, Command) or not started.framework:
            notice += " It is sent the messages above, but what it kept in memory is gone."
        notices.append(notice)
    if is_new and isinstance(started, Command) and not (started.link.reported or started.upstreams):
        notices.append(_NOT_INSIDE)
    return notices
