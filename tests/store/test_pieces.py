"""Large values come back as they were, and what repeats is stored once."""

import pytest
from sqlalchemy import delete, func, select, update

from greenroom.core.errors import InputError, StorageError
from greenroom.core.json import jsontext
from greenroom.core.scope import LOCAL, Scope
from greenroom.core.turn import Step, Turn, TurnInput
from greenroom.core.turn.recorded_call import RecordedCall
from greenroom.core.turn.recording import RecordedModelCall, TurnRecording
from greenroom.core.turn.step_content import turn_stream
from greenroom.core.turn.transcript import Document
from greenroom.core.values import timestamp
from greenroom.store.chat import conversations, held_sessions, recordings, traces, turns
from greenroom.store.chat.conversations import ConversationRecord
from greenroom.store.cleanup.erasure import erase_copies
from greenroom.store.pieces.texts import Packer, Unpacker
from greenroom.store.tables import chat
from greenroom.store.tables.chat import pieces, traced_steps
from greenroom.store.vault import Vault
from greenroom.tracing.merge import with_traced
from tests.support.large_texts import prose

VAULT = Vault(lambda: "key")
PROMPT = prose(100_000)


@pytest.fixture
def connection(database):
    with database.writing() as connection:
        for name in ("chat", "other"):
            conversations.create(connection, LOCAL, ConversationRecord(id=name, agent_id="bot", agent_name="bot"))
        yield connection


def put(connection, text, conversation="chat", vault=None):
    packer = Packer()
    stored = packer.pack(text, vault=vault)
    packer.save(connection, conversation)
    return stored


def size_of(connection, *columns):
    return sum(connection.scalar(select(func.sum(func.length(column)))) or 0 for column in columns)


def add_turn(connection, conversation="chat", **fields):
    given = {"input": TurnInput(text="Hi"), "trace_id": "0" * 32, "started_at": timestamp(), **fields}
    turns.add_ended(connection, turn := Turn(id="turn", conversation_id=conversation, status="completed", **given), 0)
    return turn


def call(number, **fields):
    request = {"messages": [f"It is {number} o'clock. {PROMPT}", prose(1000, number)]}
    fields = {"kind": "model", "source": "tap", "request": request, "duration_ms": 1, **fields}
    return Step(id=f"{number:03}", started_at=timestamp(), **fields)


def test_a_growing_text_is_stored_once_for_each_conversation_and_goes_with_it(connection):
    history = prose(1_000_000)
    texts = [jsontext.dumps([history[:end], end]) for end in (0, 8000, *range(100_000, 1_000_001, 100_000))]

    stored = [put(connection, text) for text in texts]

    assert [Unpacker(connection, "chat").unpack(each) for each in stored] == texts
    assert stored[0] == texts[0]
    assert max(map(len, stored[2:])) < 1500
    assert size_of(connection, pieces.c.data) < 1_000_000
    with pytest.raises(StorageError, match="missing from the database"):
        Unpacker(connection, "other").unpack(stored[-1])
    assert put(connection, texts[2], "other") == stored[2]
    conversations.remove(connection, "chat")
    assert Unpacker(connection, "other").unpack(stored[2]) == texts[2]
    assert size_of(connection, pieces.c.data) < 100_000


def test_sealed_pieces_are_shared_but_neither_readable_nor_recognisable(connection):
    put(connection, PROMPT)
    in_the_clear, size = set(connection.execute(select(pieces)).all()), size_of(connection, pieces.c.data)

    stored = [put(connection, f"{number}{PROMPT}", vault=VAULT) for number in range(5)]

    sealed = set(connection.execute(select(pieces)).all()) - in_the_clear
    assert all(piece.data.startswith(b"gAAAA") for piece in sealed)
    assert 2 * size < size_of(connection, pieces.c.data) < 3 * size
    assert Unpacker(connection, "chat").unpack(stored[3], VAULT) == f"3{PROMPT}"
    with pytest.raises(InputError, match="key has changed"):
        Unpacker(connection, "chat").unpack(stored[3], Vault(lambda: "another"))


def test_repeats_do_not_count_towards_the_trace_limit(connection):
    turn, steps = add_turn(connection), [call(number) for number in range(30)]

    for step in steps:
        for state in (step.model_copy(update={"duration_ms": None}), step):
            traces.add(connection, turn.id, [(state, None)], room=600_000)

    assert traces.of_turns(connection, [turn.id], brief=False)[turn.id] == steps
    assert size_of(connection, pieces.c.data, traced_steps.c.whole) < 500_000


def test_past_the_limit_the_end_is_kept_and_a_recording_still_has_each_request(connection):
    turn, steps = add_turn(connection), [call(n, request=prose(30_000, n)) for n in range(20)]
    calls = [
        RecordedModelCall(id=step.id, parent_id=None, began=0, call=RecordedCall("openai", "POST /", step.request))
        for step in steps[:10]
    ]

    traces.add(connection, turn.id, [(step, None) for step in steps[:10]], room=80_000)
    recordings.add(connection, VAULT, turn.id, TurnRecording(model_calls=calls))
    for step in steps[10:]:
        traces.add(connection, turn.id, [(step, None)], room=80_000)

    kept = traces.of_turns(connection, [turn.id], brief=False)[turn.id]
    assert [step.id for step in kept] == [step.id for step in steps]
    assert [step for step in kept if step.request] == [*steps[:2], *steps[-2:]]
    assert size_of(connection, traced_steps.c.whole) < 90_000
    assert recordings.get(connection, VAULT, turn.id).model_calls == calls


def test_deferred_steps_merge_and_stream_as_whole_ones_do(connection):
    root = Step(id="root", kind="agent", started_at=timestamp(), request=PROMPT, state={"notes": PROMPT})
    span = call(1, source="span", request=None, response=PROMPT, attributes={"long": PROMPT, "both": 1}, duration_ms=99)
    tapped = call(2, parent_id=span.id, attributes={"both": 2})
    tool = call(3, kind="tool", name="read", response=PROMPT)
    turn = add_turn(connection, steps=[root])
    traces.add(connection, turn.id, [(step, None) for step in (span, tapped, tool)], room=10**6)

    traced = traces.of_turns(connection, [turn.id], brief=False, deferred=True)[turn.id]
    streamed = list(turn_stream(with_traced(turns.get(connection, LOCAL, turn.id, deferred=True), traced)))

    whole = with_traced(turn, [span, tapped, tool])
    assert Turn.model_validate_json("".join(streamed)) == whole
    assert [step.attributes for step in whole.steps if step.kind == "model"] == [{"long": PROMPT, "both": 2}]
    connection.execute(delete(pieces))
    assert "".join(turn_stream(with_traced(turn, traced))) == "".join(streamed)


def test_a_large_turn_is_still_found_by_its_session(connection):
    ada, bob = Scope("team", "ada", "member"), Scope("team", "bob", "member")
    conversations.create(connection, ada, ConversationRecord(id="hers", agent_id="bot", agent_name="bot"))
    turn = add_turn(connection, "hers", session={"id": "private", "history": PROMPT})
    assert held_sessions.of_other_people(connection, bob, ["private", "free"]) == {"private"}

    # As an earlier release stored it, and then put into pieces by the erasure of a file.
    connection.execute(update(chat.turns).values(brief=turn.model_dump_json()))
    erase_copies(connection, ada, "hers", Document("file", "a.txt", "text/plain", b"", "heron"), VAULT, ())

    assert size_of(connection, chat.turns.c.brief) < 2000
    assert held_sessions.of_other_people(connection, bob, ["private", "free"]) == {"private"}
    assert turns.get(connection, ada, "turn", brief=True).session["history"] == PROMPT
