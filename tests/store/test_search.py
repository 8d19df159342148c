"""Each test runs on SQLite and on PostgreSQL."""

import random

import pytest
from sqlalchemy import event

from greenroom.core.parts import ReasoningPart, TextPart, ToolCallPart
from greenroom.core.scope import LOCAL, Scope
from greenroom.core.turn import Failure, Turn, TurnInput
from greenroom.core.values import new_id, timestamp
from greenroom.store import attachments, conversations, history, search_index, turns
from greenroom.store.attachments import Attachment
from greenroom.store.conversations import ConversationRecord
from greenroom.store.history import Filters


class History:
    def __init__(self, connection):
        self.connection = connection
        self.clock = 1_700_000_000

    def add(self, name, *messages, scope=LOCAL, parts=(), error=None, **fields):
        self.clock += 1
        fields = {"agent_id": "bot", "turn_count": len(messages), "updated_at": timestamp(self.clock), **fields}
        conversations.create(self.connection, scope, ConversationRecord(id=name, agent_name="bot", **fields))
        for number, text in enumerate(messages):
            turn = Turn(
                id=f"{name}-{number}",
                conversation_id=name,
                status="completed",
                input=TurnInput(text=text),
                trace_id=new_id(),
                started_at=timestamp(),
                parts=list(parts),
                error=error,
            )
            turns.add_ended(self.connection, turn, number)

    def bury(self, count=125):
        """Newer conversations, enough that only the index can find the older ones."""
        for _ in range(count):
            self.add(new_id(), "zzz")

    def attach(self, conversation_id, name, text):
        types = {"media_type": "text/plain", "offered_type": "text/plain", "kind": "text", "status": "ready"}
        file = Attachment(id=new_id(), conversation_id=conversation_id, name=name, size=1, text=text, **types)
        attachments.add(self.connection, file, b"x", None)
        return file

    def page(self, query="", scope=LOCAL, cursor=None, size=50, **filters):
        return history.page(self.connection, scope, Filters(query, **filters), cursor, size)

    def find(self, query="", **options):
        return [entry.id for entry in self.page(query, **options)[0]]

    def passages(self, query):
        [entry] = self.page(query)[0]
        return entry.passages

    def in_index(self, term):
        shelf = search_index.shelf_of(LOCAL.team_id, LOCAL.user_id)
        return self.connection.scalars(search_index.candidates(self.connection, shelf, term)).all()


@pytest.fixture
def past(database):
    with database.writing() as connection:
        yield History(connection)


def marked(passage):
    units = passage.text.encode("utf-16-le")
    return [units[2 * start : 2 * end].decode("utf-16-le") for start, end in passage.highlights]


@pytest.mark.parametrize("buried", [0, 125], ids=["recent", "old"])
def test_each_query_finds_its_conversation_and_no_other(past, buried):
    past.add("refund", "I want a Refund for the kettle")
    past.add("cafe", "Meet at the Café in der Straße")
    past.add("tool", "Hello", parts=[ToolCallPart(id="p", name="get_weather", text='{"city": "Z\\u00fcrich"}')])
    past.add("percent", 'The sign said "50% off"')
    past.add("cpp", "Port it to C++ AND test it")
    past.add("tokyo", "明日は東京へ行きます")
    past.add("two", "the quick brown", "lazy dog")
    past.add("odd", "it's in C:\\temp\0\x01 (a|b) & !c:*")
    past.add("decoys", 'refu efun cafx get-weather getXweather 50% "500 C+ C# 京東 東 京 quick', "C +")
    past.bury(buried)
    expected = {
        "refund": ["refun", "efund", "REFUND"],
        "cafe": ["cafe", "CAFÉ", "cafe\u0301", "strasse"],
        "tool": ["get_weather", "_", "zurich"],
        "percent": ['"50%', "\u201c50%"],
        "cpp": ["C++", "++", "AND"],
        "tokyo": ["東京", "明", "東京へ行"],
        "two": ["quick brown", "brown quick", "dog\u3000quick"],
        "odd": ["it's", "c:\\temp", "\\", "(a|b)", "!c:*", "&"],
    }

    for name, queries in expected.items():
        assert {query: past.find(query) for query in queries} == {query: [name] for query in queries}
    for query in ("r%d", "refund dog", '""', "NEAR(a", "\ud800", "' OR 1=1 --"):
        assert past.find(query) == []


def test_a_result_says_where_it_matched(past):
    parts = [
        ReasoningPart(id="r", text="They may be annoyed"),
        ToolCallPart(id="c", name="lookup", text="{}", result='{"sku": "K-77"}', error="stock service down"),
        TextPart(id="t", text="padding " * 600 + "🙂 The ﬁnal Straße is closed. " + "padding " * 50),
    ]
    past.add("chat", "Where is it?", parts=parts, error=Failure(kind="http", message="HTTP 502 from upstream"))
    conversations.change(past.connection, LOCAL, "chat", {"title": "Warehouse bug"})
    file = past.attach("chat", "contract.txt", "Payment within thirty days")

    def where(query):
        return [(each.kind, each.turn_id, each.part_id, marked(each)) for each in past.passages(query)]

    assert where("where annoy") == [("message", "chat-0", None, ["Where"]), ("reasoning", "chat-0", "r", ["annoy"])]
    assert where("k-77") == [("tool_call", "chat-0", "c", ["K-77"])]
    assert where("strasse final") == [("reply", "chat-0", "t", ["ﬁnal", "Straße"])]
    assert where("502") == [("error", "chat-0", None, ["502"])]
    assert where("stock") == [("error", "chat-0", None, ["stock"])]
    assert where("house") == [("title", None, None, ["house"])]
    assert [(each.text, each.attachment_id) for each in past.passages("thirty")] == [
        ("contract.txt: Payment within thirty days", file.id)
    ]


def test_a_word_is_found_wherever_a_long_text_is_cut(past):
    for length in range(1990, 2004):
        past.add(f"at-{length}", "x" * length + "needle" + "y" * 300)

    assert len(past.find("xneedley")) == 14


def test_what_is_deleted_or_renamed_leaves_the_index(past):
    past.add("kept", "An ordinary message", title="Provisional")
    past.add("gone", "Confidential 東京")
    file = past.attach("kept", "notes.txt", "Salaries")
    terms = ("confidential", "東京", "salaries", "provisional")
    assert all(map(past.in_index, terms))

    conversations.remove(past.connection, "gone")
    attachments.remove(past.connection, file)
    conversations.change(past.connection, LOCAL, "kept", {"title": "Settled"})

    assert not any(map(past.in_index, terms))
    assert past.find("ordinary settled") == ["kept"]
    if past.connection.dialect.name == "sqlite":
        indexed = "SELECT count(*) FROM passage_grams WHERE passage_grams MATCH 'fid OR sal OR vis'"
        assert past.connection.exec_driver_sql(indexed).scalar() == 0


def test_nobody_finds_the_conversations_of_another_even_on_the_same_shelf(past, monkeypatch):
    monkeypatch.setattr(search_index, "shelf_of", lambda *_: 7)
    past.add("mine", "budget")
    past.add("teammate", "budget", scope=Scope("local", "other", "member"), shared=True)
    past.add("other-team", "budget", scope=Scope("other", "local", "admin"))
    past.bury()

    assert past.find("budget") == ["mine"]


def test_filters_narrow_the_list_and_a_search(past):
    past.add("old", "kettle", updated_at="2020-01-01T00:00:00.000000Z")
    past.add("failed", "kettle", failed=True)
    past.add("other", "kettle", agent_id="other")
    past.add("blank")

    assert past.find(empty=False) == ["other", "failed", "old"]
    assert past.find(failed=True) == ["failed"]
    past.bury()
    assert past.find("kettle", since="2021") == ["other", "failed"]
    assert past.find("kettle", until="2021") == ["old"]
    assert past.find("kettle", agent_id="bot", failed=False) == ["old"]


def test_paging_gives_exactly_what_reading_everything_would(past, monkeypatch):
    # So small that a few hundred conversations take the search through all its stages.
    monkeypatch.setattr(history, "_FIRST_STRETCH", 4)
    monkeypatch.setattr(history, "_BATCH", 5)
    chance = random.Random(6)
    words = ["".join(chance.choices("abcd東京", k=chance.randint(1, 6))) for _ in range(150)]
    said = {}
    for number in range(250):
        said[f"c{number:03}"] = [" ".join(chance.choices(words, k=2)) for _ in range(2)]
        past.add(f"c{number:03}", *said[f"c{number:03}"], updated_at=timestamp(number // 3))

    for query in ["", *(" ".join(chance.choices(words, k=chance.randint(1, 3))) for _ in range(25))]:
        found, cursor = past.page(query, size=17)
        while cursor:
            more, cursor = past.page(query, size=17, cursor=cursor)
            found += more
        matching = [name for name, texts in said.items() if all(word in " ".join(texts) for word in query.split())]
        assert [entry.id for entry in found] == matching[::-1], query


def test_the_work_of_a_search_does_not_grow_with_the_history(past):
    statements = []
    event.listen(past.connection, "before_cursor_execute", lambda *call: statements.append(call[2]))

    def work():
        statements.clear()
        assert (past.find("kettle"), past.find("absent"), len(past.find("zzz"))) == (["oldest"], [], 50)
        return len(statements)

    past.add("oldest", "kettle")
    past.bury()
    small = work()
    past.bury(500)

    assert work() == small
