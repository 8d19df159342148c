"""What the masks of stored turns stand for. It is kept encrypted, and opened only to be sent again."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

from sqlalchemy import Connection, select

from greenroom.core.errors import InputError
from greenroom.core.json import jsontext
from greenroom.core.secrets.originals import Original
from greenroom.store.pieces.texts import Packer, Unpacker
from greenroom.store.tables.chat import turns
from greenroom.store.vault import Vault

#: The model requests' are apart: they repeat the history in every turn, and a new message does not need them.
Place: TypeAlias = Literal["sealed_originals", "sealed_requests"]


class Kept(NamedTuple):
    originals: Sequence[Original]
    #: The server that the turn went to.
    server: str = ""


class Unsealed(NamedTuple):
    """What a turn's column is to hold."""

    text: str
    vault: Vault | None = None

    def packed(self, packer: Packer) -> str:
        return packer.pack(self.text, vault=self.vault)


#: What a turn's column holds. It opens with the vault, after its transaction too.
Sealed: TypeAlias = Callable[[Vault], str]
NOTHING = Unsealed("")


def to_seal(vault: Vault, kept: Kept) -> Unsealed:
    rows = [[list(path), *rest] for path, *rest in kept.originals]
    return Unsealed(jsontext.dumps({"originals": rows, "server": kept.server}), vault) if rows else NOTHING


def unseal(vault: Vault, sealed: Sealed | None) -> Kept:
    if not sealed:
        return Kept(())
    try:
        fields = jsontext.loads(sealed(vault), depth=1000)
    except InputError:
        raise key_lost("This conversation holds secrets", "start a new conversation") from None
    return Kept([Original(tuple(path), *rest) for path, *rest in fields["originals"]], fields["server"])


def key_lost(subject: str, way_out: str) -> InputError:
    return InputError(
        f"{subject} that cannot be decrypted, because the key has changed. Nothing was sent. "
        f"Restore GREENROOM_SECRET_KEY or the data folder's secret.key, or {way_out}."
    )


def of_conversation(connection: Connection, conversation_id: str) -> dict[str, Sealed | None]:
    """By turn, leaving out those without secrets. None if nothing was kept, as of an import or an earlier release."""
    query = select(turns.c.id, turns.c.sealed_originals).filter_by(conversation_id=conversation_id)
    rows = connection.execute(query.where(turns.c.sealed_originals.is_distinct_from(""))).all()
    unpacker = Unpacker(connection, conversation_id)
    return {turn_id: _sealed(stored, unpacker) for turn_id, stored in rows}


def of_turn(connection: Connection, turn_id: str, place: Place) -> Sealed | None:
    """The caller has checked that it is the user's own."""
    row = connection.execute(select(turns.c[place], turns.c.conversation_id).filter_by(id=turn_id)).first()
    return _sealed(row[0], Unpacker(connection, row.conversation_id)) if row else None


def _sealed(stored: str | None, unpacker: Unpacker) -> Sealed | None:
    if not stored:
        return None
    unpacker.fetch([stored])
    return partial(unpacker.unpack, stored)
