"""Saves a turn's traced steps, as far as `trace_bytes` allows. A step is charged for what is new in it."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, bindparam, delete, func, select

from greenroom.core.json import jsontext
from greenroom.core.turn import Step
from greenroom.core.turn.trace_room import Latest, bulky_fields, outline_of
from greenroom.core.values import JsonObject
from greenroom.store.pieces.steps import pack_step, without
from greenroom.store.pieces.texts import Packer
from greenroom.store.statements import batches, upsert
from greenroom.store.tables.chat import latest_steps, traced_steps

#: What each of the latest steps counts at least, since every save reads the list of them.
_LEAST_BYTES = 2000
_OF_TURN = traced_steps.c.turn_id == bindparam("turn")
_NAMED = traced_steps.c.id.in_(bindparam("ids", expanding=True))
_USED = select(func.sum(traced_steps.c.size)).where(_OF_TURN)
_CHARGED = select(traced_steps.c.id, traced_steps.c.size, func.length(traced_steps.c.whole)).where(_OF_TURN, _NAMED)
_LATEST = (
    select(*latest_steps.c["step_id", "position", "size"])
    .filter_by(turn_id=bindparam("turn"))
    .order_by(latest_steps.c.position)
)


def ids_of_latest(connection: Connection, turn_id: str) -> set[str]:
    """Those that are past the limit, and that later ones may yet take the content from."""
    return set(connection.scalars(_LATEST, {"turn": turn_id}))


class StepSaver:
    """The caller holds the conversation's lock."""

    def __init__(self, connection: Connection, conversation_id: str, turn_id: str, room: int) -> None:
        self._connection = connection
        self._conversation_id = conversation_id
        self._turn_id = turn_id
        self._room = room
        self._used: int = connection.scalar(_USED, {"turn": turn_id}) or 0
        #: By step: what it is charged, and how much of that is for the pieces that it brought.
        self._charged: dict[str, tuple[int, int]] = {}
        self._rows: dict[str, JsonObject] = {}

    def save(self, steps: Sequence[tuple[Step, str | None]]) -> None:
        """Each comes with its trace's id. Exporters send a batch again when they miss its answer."""
        for some in batches([step.id for step, _ in steps]):
            for step_id, size, length in self._connection.execute(_CHARGED, {"turn": self._turn_id, "ids": some}):
                self._charged[step_id] = size, max(size - length, 0)
        latest = {
            row.step_id: (row.position, row.size) for row in self._connection.execute(_LATEST, {"turn": self._turn_id})
        }
        past = [(step, trace_id) for step, trace_id in steps if step.id in latest or not self._fit(step, trace_id)]
        self._write()
        if past:
            self._keep_latest(past, latest)

    def _fit(self, step: Step, trace_id: str | None) -> bool:
        packer = Packer()
        row = self._row(step, trace_id, pack_step(step, packer))
        before, of_pieces = self._charged.get(step.id, (0, 0))
        new = packer.new_bytes(self._connection, self._conversation_id)
        size = len(row["whole"]) + of_pieces + new
        if step.kind == "tool":  # Each call's arguments and result are part of even a brief turn.
            size = max(len(step.model_dump_json()), before + new if new else before)
        if self._used - before + size > self._room:
            return False
        packer.save(self._connection, self._conversation_id)
        self._charge(row, size)
        return True

    def _keep_latest(self, past: Sequence[tuple[Step, str | None]], before: Mapping[str, tuple[int, int]]) -> None:
        """These share no pieces, so that taking their content away frees its space."""
        latest, last = Latest[str](self._room), max(before.values(), default=(0, 0))[0]
        sizes, added = {step_id: size for step_id, (_, size) in before.items()}, {}
        for position, (step, trace_id) in enumerate(past, last + 1):
            row = self._row(step, trace_id, step.model_dump())
            self._rows[step.id] = {**row, "size": self._charged.get(step.id, (0, 0))[0]}
            sizes.pop(step.id, None)
            sizes[step.id] = size = max(len(row["whole"]), _LEAST_BYTES)
            added[step.id] = {"turn_id": self._turn_id, "step_id": step.id, "position": position, "size": size}
        self._write()
        upsert(self._connection, latest_steps, *added.values())
        for some in batches([older for each, size in sizes.items() for older in latest.add(each, each, size)]):
            self._leave_outlines(some)
            pushed_out = delete(latest_steps).filter_by(turn_id=self._turn_id).where(latest_steps.c.step_id.in_(some))
            self._connection.execute(pushed_out)

    def _leave_outlines(self, ids: Sequence[str]) -> None:
        which = {"turn": self._turn_id, "ids": ids}
        columns = select(*traced_steps.c["id", "trace_id", "size", "brief"]).where(_OF_TURN, _NAMED)
        found = {row.id: row for row in self._connection.execute(columns, which)}
        self._connection.execute(delete(traced_steps).where(_OF_TURN, _NAMED), which)
        for row in map(found.__getitem__, ids):
            if kept := outline_of(Step.model_validate(jsontext.loads(row.brief, depth=1000)), self._used, self._room):
                self._charged[kept[0].id] = row.size, 0
                self._charge(self._row(kept[0], row.trace_id, kept[0].model_dump()), max(kept[1], row.size))
        self._write()

    def _row(self, step: Step, trace_id: str | None, fields: JsonObject) -> JsonObject:
        texts = {"brief": jsontext.dumps(without(fields, bulky_fields(step))), "whole": jsontext.dumps(fields)}
        return {"turn_id": self._turn_id, "id": step.id, "trace_id": trace_id, **texts}

    def _charge(self, row: JsonObject, size: int) -> None:
        self._used += size - self._charged.get(row["id"], (0, 0))[0]
        self._charged[row["id"]] = size, max(size - len(row["whole"]), 0)
        self._rows[row["id"]] = {**row, "size": size}

    def _write(self) -> None:
        upsert(self._connection, traced_steps, *self._rows.values())
        self._rows.clear()
