"""What a request added to the one before, which call that is, what fills it, and where a word came from."""

import pytest

from greenroom.core.turn import Step, Turn, TurnInput, Usage
from greenroom.core.values import timestamp
from greenroom.operations.inspection.search import search
from greenroom.operations.inspection.views import call_summary

RULES = "".join(f"Rule {number} says to be kind.\n" for number in range(40))


def said(role, text):
    return {"role": role, "content": text}


def asked(call_id, name="lookup"):
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": "{}"}}
    return {"role": "assistant", "tool_calls": [call]}


def result(call_id, text):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def step(step_id, at, kind="agent", parent="root", seconds=0.5, **fields):
    fields = {"name": step_id, **fields}
    return Step(id=step_id, kind=kind, parent_id=parent, started_at=timestamp(at), duration_ms=seconds * 1000, **fields)


def model(step_id, at, messages, reply=None, system=RULES, extra=None, **fields):
    request = {"model": "m", "messages": [said("system", system), *messages], **(extra or {})}
    response = {"choices": [{"message": reply or said("assistant", f"Reply of {step_id}")}]}
    return step(step_id, at, "model", **{"name": "m", "request": request, "response": response, **fields})


def turn(*steps, turn_id="turn"):
    fields = {"conversation_id": "c", "trace_id": "t", "started_at": timestamp(0), "input": TurnInput(text="Go")}
    return Turn(id=turn_id, steps=[step("root", 0, parent=None, seconds=99), *steps], **fields)


def summary(*steps, earlier_turns=()):
    own = turn(*steps)
    return call_summary([own, *earlier_turns], own.steps[-1])


def fates(found):
    return [(run.change, *run.roles) for run in found.changes.runs]


GO = said("user", "Go")
LOOP = [GO, asked("a"), result("a", "First result " * 9), asked("b"), result("b", "Second")]
NEXT = [asked("c"), result("c", "Third")]
GROWN = ("added", "assistant", "tool")


@pytest.mark.parametrize(
    ("messages", "expected"),
    [
        ([*LOOP, *NEXT], [("same", "system", "user", "assistant", "tool", "assistant", "tool"), GROWN]),
        (
            [GO, *LOOP[3:], *NEXT],
            [("same", "system", "user"), ("removed", "assistant", "tool"), ("same", "assistant", "tool"), GROWN],
        ),
        (
            [*LOOP[:2], result("a", "[cleared]"), *LOOP[3:], *NEXT],
            [("same", "system", "user", "assistant"), ("rewritten", "tool"), ("same", "assistant", "tool"), GROWN],
        ),
        (
            [said("user", "A summary of all that.")],
            [("same", "system"), ("removed", "user", "assistant", "tool", "assistant", "tool"), ("added", "user")],
        ),
    ],
    ids=["grown", "trimmed", "cleared", "compacted"],
)
def test_each_message_has_its_fate_and_only_added_ones_are_sent(messages, expected):
    found = summary(model("one", 1, LOOP, asked("c")), model("two", 2, messages))

    assert fates(found) == expected
    assert "Rule 7" not in found.model_copy(update={"context": []}).model_dump_json()


def test_a_changed_system_prompt_tool_and_parameter_are_named():
    def tools(**described):
        return [{"type": "function", "function": {"name": n, "description": d}} for n, d in described.items()]

    changed = RULES.replace("Rule 3 says to be kind", "Rule 3 says to be brief").replace("Rule 30 ", "Law 30 ")
    found = summary(
        model("one", 1, LOOP, asked("c"), extra={"tools": tools(lookup="a", old="b"), "temperature": 0}),
        model("two", 2, LOOP + NEXT, system=changed, extra={"tools": tools(lookup="A", new="c"), "temperature": 1}),
    )

    assert [(edit.removed, edit.added) for edit in found.changes.runs[0].edits] == [("kind", "brief"), ("Rule", "Law")]
    assert dict(found.changes.tools) == {"added": ["new"], "removed": ["old"], "changed": ["lookup"]}
    assert found.changes.parameters.changed == ["temperature"]


FIRST = model("first", 1, [GO], asked("a"))
SECOND = LOOP[:3]
TASK, OTHER_TASK = said("user", "Research cats"), said("user", "Study the weather")


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        pytest.param(
            [FIRST, step("sub", 2), model("inner", 2, [GO], parent="sub"), model("last", 3, SECOND)],
            "first",
            id="past a sub-agent",
        ),
        pytest.param([FIRST, step("sub", 2), model("last", 2, SECOND, parent="sub")], None, id="a sub-agent's first"),
        pytest.param(
            [FIRST, model("title", 2, [GO], system="Name this chat."), model("last", 3, SECOND)],
            "first",
            id="past a call for another purpose",
        ),
        pytest.param([FIRST, model("last", 2, [GO], system="Name this chat.")], None, id="that call itself"),
        pytest.param(
            [model("a", 1, [TASK], asked("a")), model("b", 1.1, [OTHER_TASK]), model("last", 3, [TASK, *LOOP[1:3]])],
            "a",
            id="parallel loops",
        ),
        pytest.param([model("a", 1, [TASK]), model("last", 1.1, [OTHER_TASK])], None, id="parallel first calls"),
        pytest.param([model("a", 1, [TASK]), model("last", 1.1, [TASK])], None, id="parallel samples"),
        pytest.param(
            [
                step("run 1", 1, name="sub"),
                model("a", 1, [TASK], parent="run 1"),
                step("run 2", 2, name="sub"),
                model("last", 2, [TASK], parent="run 2"),
            ],
            None,
            id="a sub-agent that is called again",
        ),
        pytest.param([FIRST, model("again", 2, [GO], asked("a")), model("last", 3, SECOND)], "again", id="a retry"),
    ],
)
def test_a_call_is_compared_with_its_own_loop_and_never_a_stranger(steps, expected):
    earlier = summary(*steps).earlier

    assert (earlier and earlier.step_id) == expected


def test_an_agent_that_forgets_the_turn_before_shows_as_removing_it():
    found = summary(model("last", 5, [TASK]), earlier_turns=[turn(FIRST, turn_id="before")])

    assert (found.earlier.turn_id, fates(found)[1:]) == ("before", [("removed", "user"), ("added", "user")])


def test_nothing_is_compared_with_a_request_that_was_not_kept():
    found = summary(FIRST, step("lost", 2, "model", name="m", content_dropped=True), model("last", 3, LOOP))

    assert (found.earlier.step_id, found.earlier.is_known, len(fates(found))) == ("lost", False, 1)


def test_history_that_the_provider_holds_is_not_removed_and_not_estimated():
    first = step("first", 1, "model", request={"instructions": RULES, "input": "Go"}, response={"id": "resp_1"})
    request = {"instructions": RULES, "input": "More", "previous_response_id": "resp_1"}

    found = summary(first, step("last", 2, "model", request=request, usage=Usage(input_tokens=900)))

    assert (fates(found), found.changes.parameters.added) == ([("same", "system"), ("added", "user")], [])
    assert {share.estimated_tokens for share in found.context} == {None}


def test_the_context_is_shared_out_by_size_and_unknown_tokens_stay_unknown():
    messages = [GO, asked("a", "read"), result("a", "x" * 500), asked("b", "read"), result("b", "y" * 3000)]
    photo = said("user", [{"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 9000}}])
    usage = Usage(input_tokens=1000)

    known, unreported, with_photo = (
        summary(model("one", 1, sent, usage=used)).context
        for sent, used in ((messages, usage), (messages, None), ([*messages, photo], usage))
    )

    assert [(share.kind, share.tool) for share in known[:2]] == [("result", "read"), ("system", None)]
    assert [(item.index, item.size) for item in known[0].largest] == [(5, 3000), (3, 500)]
    assert sum(share.estimated_tokens for share in known) == pytest.approx(1000, abs=2)
    assert {share.estimated_tokens for share in (*unreported, *with_photo)} == {None}
    assert [(share.kind, share.share) for share in with_photo[:2]] == [("file", None), ("result", known[0].share)]


@pytest.mark.parametrize(
    ("sought", "expected"),
    [
        ("RULE 7", [("one", "system prompt")]),
        ("zürich", [("tool", "result")]),
        ("hurry", [("three", "user message")]),
        ("lookup", [("one", "reply"), ("tool", "name")]),
        ("disk (full", [("three", "error")]),
        ("assistant", []),
    ],
)
def test_a_word_is_found_where_it_was_introduced(sought, expected):
    history = [GO, asked("a"), result("a", '{"city": "Z\\u00fcrich"}')]
    searched = turn(
        model("one", 1, [GO], asked("a")),
        step("tool", 1.5, "tool", name="lookup", request={}, response={"city": "Zürich"}, seconds=0.6),
        model("two", 2, history, system=f"It is two.\n{RULES}"),
        model("three", 3, [*history, said("user", "Hurry up")], error="The disk (full)."),
        model("four", 4, [*history, said("user", "Hurry up")]),
    )

    assert [(match.step_id, match.where) for match in search(searched, sought)] == expected
