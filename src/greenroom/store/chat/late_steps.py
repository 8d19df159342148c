"""A step that arrives after its turn has ended may quote a file that has been erased since."""

from collections.abc import Sequence
from functools import reduce

from sqlalchemy import Connection, or_, select

from greenroom.core.json import jsontext
from greenroom.core.json.deferred import text_of
from greenroom.core.turn import Step
from greenroom.core.turn.eraser import Eraser
from greenroom.core.turn.step_content import CONTENT
from greenroom.store.pieces.briefs import unpack_briefs
from greenroom.store.pieces.texts import Unpacker
from greenroom.store.tables.chat import attachments, turns

# A short turn has its files in the column, and a large one has their ids in its label.
_MAY_HAVE_FILES = or_(turns.c.brief.contains('"files":[{'), turns.c.brief.contains('"files":["'))


def without_erased_files(connection: Connection, conversation_id: str, steps: Sequence[Step]) -> Sequence[Step]:
    """The caller holds the conversation's lock."""
    if not (erasers := _erasers(connection, conversation_id)):
        return steps

    def cleared(step: Step) -> Step:
        texts = {name: text_of(getattr(step, name)) for name in (*CONTENT, "error")}
        left = {name: reduce(lambda text, erase: erase(text), erasers, each) for name, each in texts.items()}
        return step.model_copy(update={name: jsontext.loads(each, depth=1000) for name, each in left.items()})

    return list(map(cleared, steps))


def _erasers(connection: Connection, conversation_id: str) -> list[Eraser]:
    briefs = select(turns.c.brief).filter_by(conversation_id=conversation_id).where(_MAY_HAVE_FILES)
    carrying = unpack_briefs(connection.scalars(briefs).all(), Unpacker(connection, conversation_id))
    if not (sent := {file.id: file for turn in carrying for file in turn.input.files}):
        return []
    its_own = attachments.c.conversation_id == conversation_id
    kept = set(connection.scalars(select(attachments.c.id).where(its_own)))
    texts = select(attachments.c.text).where(its_own, attachments.c.text.is_not(None))
    return [
        Eraser(file, connection.scalars(texts.filter_by(name=file.name)).all())
        for file in sent.values()
        if file.id not in kept
    ]
