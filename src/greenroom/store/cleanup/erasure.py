"""Takes an erased file out of the requests that were recorded while it was in context."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from typing import get_args

from sqlalchemy import Column, ColumnElement, Connection, select, update

from greenroom.core.errors import InputError
from greenroom.core.json import jsontext
from greenroom.core.scope import Scope
from greenroom.core.secrets import originals
from greenroom.core.secrets.redaction import Redactor
from greenroom.core.turn.eraser import Eraser
from greenroom.core.turn.transcript import Document
from greenroom.store.chat import originals as stored
from greenroom.store.chat import turns as stored_turns
from greenroom.store.pieces import texts
from greenroom.store.pieces.rewriting import PACKED, SEALED, references, repacked
from greenroom.store.pieces.texts import Packer, Unpacker
from greenroom.store.tables.chat import turn_recordings, turns, unassigned_calls
from greenroom.store.vault import Vault


def erase_copies(
    connection: Connection,
    scope: Scope,
    conversation_id: str,
    document: Document,
    vault: Vault,
    namesakes: Collection[str],
) -> None:
    """What the agent itself said about the file stays, as do `namesakes`, the texts of other files with its name."""
    texts.lock(connection, conversation_id)
    erase, unpacker = Eraser(document, namesakes), Unpacker(connection, conversation_id)
    of_conversation = select(turns.c.id).filter_by(conversation_id=conversation_id)
    for place in get_args(stored.Place):
        for turn_id in connection.scalars(of_conversation.where(turns.c[place] != "")).all():
            _erase_originals(connection, scope, turn_id, place, erase, vault)
    used: set[bytes] = set()
    for column in PACKED:
        its_turn = turns.c.id if column.table is turns else column.table.c.turn_id
        for row, text in _rows(connection, column, its_turn.in_(of_conversation)):
            # With a lost key a recording is lost too, and stays as it is. The turns' originals are done.
            if column not in SEALED or column is turn_recordings.c.sealed:
                with suppress(InputError):
                    packer, key = Packer(), vault if column in SEALED else None
                    after = repacked(column, text, partial(_erased, erase, unpacker, key), packer, key)
                    packer.save(connection, conversation_id)
                    if after != text:
                        connection.execute(update(column.table).where(*row).values({column: (text := after)}))
            used.update(name for reference in references(column, text) for name in unpacker.digests(reference))
    texts.keep_only(connection, conversation_id, used)
    for row, text in _rows(connection, unassigned_calls.c.whole, unassigned_calls.c.team_id == scope.team_id):
        if (after := erase(text)) != text:
            connection.execute(update(unassigned_calls).where(*row).values(whole=after))


def _erase_originals(
    connection: Connection, scope: Scope, turn_id: str, place: stored.Place, erase: Eraser, vault: Vault
) -> None:
    """The file's own secrets go, and the masks that follow it in a text are about to move."""
    try:
        kept = stored.unseal(vault, stored.of_turn(connection, turn_id, place))
    except InputError:  # The key is lost, and they with it.
        return
    turn = stored_turns.get(connection, scope, turn_id)
    masked = originals.resent(turn) if place == "sealed_originals" else originals.requests(turn)
    both = (masked, originals.put_back(masked, kept.originals))
    masked, real = (jsontext.loads(erase(jsontext.dumps(each)), depth=1000) for each in both)
    left = list(originals.between(masked, real, Redactor(originals.secrets_in(kept.originals))))
    packer = Packer()
    sealed = stored.to_seal(vault, kept._replace(originals=left)).packed(packer)
    packer.save(connection, turn.conversation_id)
    connection.execute(update(turns).filter_by(id=turn_id).values({place: sealed}))


def _erased(erase: Eraser, unpacker: Unpacker, vault: Vault | None, text: str) -> str:
    return erase(unpacker.unpack(text, vault))


def _rows(
    connection: Connection, column: Column[str], which: ColumnElement[bool]
) -> Iterator[tuple[list[ColumnElement[bool]], str]]:
    """What picks each row, and its text. A row at a time, since each may hold the whole file."""
    keys = list(column.table.primary_key)
    for key in connection.execute(select(*keys).where(which, column.is_not(None))).all():
        row = [part == value for part, value in zip(keys, key, strict=True)]
        yield row, connection.execute(select(column).where(*row)).scalar_one()
