"""The stored steps of tool calls that were kept from an agent."""

from sqlalchemy import Connection, select

from greenroom.core.json import jsontext
from greenroom.core.turn import Step
from greenroom.core.turn.recording import waits_in_rerun
from greenroom.core.turn.step_content import loaded
from greenroom.store.pieces.briefs import last_saved
from greenroom.store.pieces.steps import unpack_steps
from greenroom.store.pieces.texts import Unpacker
from greenroom.store.tables.chat import traced_steps, turns


def before(connection: Connection, turn_id: str) -> dict[str, list[Step]]:
    """By each earlier turn of the branch, oldest first."""
    conversation_id = connection.scalar(select(turns.c.conversation_id).filter_by(id=turn_id)) or ""
    same = turns.c.conversation_id == conversation_id
    marked = select(traced_steps.c.turn_id, traced_steps.c.whole).join(turns, turns.c.id == traced_steps.c.turn_id)
    is_hidden_call = (traced_steps.c.brief.contains(field) for field in ('"hidden":true', '"kind":"tool"'))
    rows = connection.execute(marked.where(same, *is_hidden_call)).all()
    briefs = last_saved(connection, conversation_id)
    # The answer to a rerun's question makes all its calls again.
    paused = {turn.id for turn in briefs if waits_in_rerun(turn)}
    parents = {turn.id: turn.parent_id for turn in briefs}
    branch: dict[str, list[Step]] = {}
    at = parents.pop(turn_id, None)
    while at:
        branch[at], at = [], parents.pop(at, None)
    steps = unpack_steps([jsontext.loads(row.whole, depth=1000) for row in rows], Unpacker(connection, conversation_id))
    for row, step in zip(rows, loaded(steps), strict=True):
        if row.turn_id in branch and step.hidden:
            branch[row.turn_id].append(step)
    return {earlier: steps for earlier, steps in reversed(branch.items()) if earlier not in paused}
