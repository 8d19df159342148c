"""A column holds a short text itself, and for a large one a reference to its compressed pieces.

A reference is `@`, a depth, and digests in Base64. At depth 0 they name the text's pieces. At each further depth they
name the pieces of a list of digests, so that a long history's list is shared as well. A label may follow on a second
line, with what queries look for in that column. No other stored text starts with `@`: it is JSON, or sealed.
"""

import base64
import zlib
from collections import Counter
from collections.abc import Callable, Iterable

from sqlalchemy import Connection, bindparam, delete, insert, select

from greenroom.core.errors import StorageError
from greenroom.core.json import jsontext
from greenroom.core.repeats import DIGEST_BYTES, LARGE, cut, digest
from greenroom.store.statements import batches
from greenroom.store.tables.chat import conversations, pieces
from greenroom.store.vault import Vault

_MARK = "@"
_MOST_DIGESTS = 64
_FASTEST = 1
_NAMED = (
    pieces.c.conversation_id == bindparam("conversation"),
    pieces.c.digest.in_(bindparam("digests", expanding=True)),
)
_KNOWN = select(pieces.c.digest).where(*_NAMED)
_FETCH = select(pieces.c.digest, pieces.c.data).where(*_NAMED)
_ADD = insert(pieces)
_LOCK = (
    select(conversations.c.id)
    .where(conversations.c.id.in_(bindparam("ids", expanding=True)))
    .order_by(conversations.c.id)
    .with_for_update(key_share=True)
)


def lock(connection: Connection, *conversation_ids: str) -> None:
    """A conversation's pieces change only under this lock, so one that was found stays until the commit.

    A transaction that needs several takes them in one call, which has the same order for all.
    """
    if conversation_ids and connection.dialect.name == "postgresql":  # SQLite has one writer at a time.
        connection.execute(_LOCK, {"ids": conversation_ids})


def is_reference(stored: str) -> bool:
    return stored.startswith(_MARK)


def label_of(stored: str) -> str:
    """A short text is its own label."""
    return stored.partition("\n")[2] if is_reference(stored) else stored


class Packer:
    """Gives what to store for each text, and then saves the pieces. Until then it needs no connection."""

    def __init__(self) -> None:
        self._pieces: dict[bytes, tuple[bytes, Vault | None]] = {}
        self._uses: Counter[bytes] = Counter()

    def __bool__(self) -> bool:
        return bool(self._pieces)

    def pack(self, text: str, *, label: Callable[[str], str] | None = None, vault: Vault | None = None) -> str:
        """With a vault the text is sealed, and its digests are keyed, so that they confirm no guess."""
        if len(text) < LARGE:
            return vault.seal(text) if vault else text
        names, depth = self._add(jsontext.clean_text(text).encode(), vault), 0
        while len(names) > _MOST_DIGESTS * DIGEST_BYTES:
            names, depth = self._add(names, None), depth + 1
        return f"{_MARK}{depth}{base64.b64encode(names).decode()}" + (f"\n{label(text)}" if label else "")

    def new_bytes(self, connection: Connection, conversation_id: str) -> int:
        """How much of the texts the conversation does not have yet. The caller holds its lock."""
        for some in batches(list(self._pieces)):
            for name in connection.scalars(_KNOWN, {"conversation": conversation_id, "digests": some}).all():
                del self._pieces[name]
        return sum(len(piece) * self._uses[name] for name, (piece, _) in self._pieces.items())

    def save(self, connection: Connection, conversation_id: str) -> None:
        if not self._pieces:
            return
        lock(connection, conversation_id)
        self.new_bytes(connection, conversation_id)
        for some in batches(list(self._pieces)):
            rows = [{"conversation_id": conversation_id, "digest": name, "data": self._take(name)} for name in some]
            connection.execute(_ADD, rows)

    def _add(self, data: bytes, vault: Vault | None) -> bytes:
        key, names = vault.derive("pieces") if vault else b"", []
        for piece in cut(data):
            names.append(digest(piece, key))
            self._pieces.setdefault(names[-1], (piece, vault))
        self._uses.update(names)
        return b"".join(names)

    def _take(self, name: bytes) -> bytes:
        piece, vault = self._pieces.pop(name)
        data = zlib.compress(piece, _FASTEST)
        return vault.seal_bytes(data) if vault else data


class Unpacker:
    """Reads one conversation's texts. What has been fetched can be unpacked after the transaction has ended."""

    def __init__(self, connection: Connection, conversation_id: str) -> None:
        self._connection = connection
        self._conversation_id = conversation_id
        self._fetched: dict[bytes, bytes] = {}

    def fetch(self, stored: Iterable[str]) -> None:
        self._fetch({name for each in stored if is_reference(each) for name in self._levels(each)[-1]})

    def unpack(self, stored: str, vault: Vault | None = None) -> str:
        if not is_reference(stored):
            return vault.unseal(stored) if vault else stored
        return self._joined(self._levels(stored)[-1], vault).decode()

    def digests(self, stored: str) -> set[bytes]:
        """Of all the pieces that it needs. A sealed text's can be listed without the key."""
        return {name for level in self._levels(stored) for name in level} if is_reference(stored) else set()

    def _levels(self, reference: str) -> list[list[bytes]]:
        levels = [_split(base64.b64decode(reference.partition("\n")[0][2:]))]
        for _ in range(int(reference[1])):
            levels.append(_split(self._joined(levels[-1], None)))
        return levels

    def _joined(self, names: list[bytes], vault: Vault | None) -> bytes:
        self._fetch(set(names))
        found = map(self._fetched.__getitem__, names)
        return b"".join(map(zlib.decompress, map(vault.unseal_bytes, found) if vault else found))

    def _fetch(self, names: set[bytes]) -> None:
        for some in batches([name for name in names if name not in self._fetched]):
            rows = self._connection.execute(_FETCH, {"conversation": self._conversation_id, "digests": some}).all()
            if len(rows) < len(some):
                raise StorageError(
                    "Part of this conversation is missing from the database. Reload it, or restore a backup."
                )
            self._fetched.update(map(tuple, rows))


def keep_only(connection: Connection, conversation_id: str, used: set[bytes]) -> None:
    """The caller has held the lock since before it listed them."""
    present = connection.scalars(select(pieces.c.digest).filter_by(conversation_id=conversation_id)).all()
    for some in batches([name for name in present if name not in used]):
        connection.execute(delete(pieces).where(*_NAMED), {"conversation": conversation_id, "digests": some})


def _split(names: bytes) -> list[bytes]:
    return [names[start : start + DIGEST_BYTES] for start in range(0, len(names), DIGEST_BYTES)]
