"""The same promises for each framework, from its real package, with the agents of examples/objects."""

import json
import re
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.inside.hosting import EXAMPLES, FRAMEWORKS, Host, environment, interpreter_of
from tests.inside.scripted_model import ScriptedModel, said
from tests.support.processes import eventually

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="


class Shop:
    """A copy of one example, with its model and link, and a process for each agent that a test asks for."""

    def __init__(self, framework, folder, stack, preloaded):
        self.framework, self.folder, self._stack, self._hosts = framework, folder, stack, {}
        self.source = (EXAMPLES / framework / "agent.py").read_text()
        (folder / "agent.py").write_text(self.source)
        (folder / "edited.py").write_text(self.source.replace("You are the clerk.", "You are the manager."))
        shutil.copy(Path(__file__).with_name("stock_server.py"), folder)
        self.model, (self._preloaded, self.link) = stack.enter_context(ScriptedModel()), preloaded(framework)
        self.environment = environment(self.model, GREENROOM_LINK=f"{self.link.url}/link")

    def host(self, target="agent.py:agent"):
        if target not in self._hosts:
            python, context = interpreter_of(self.framework), f"{target.partition(':')[0]}:context"
            host = Host(
                target, self.folder, python=python, context=context, env=self.environment, preloaded=self._preloaded
            )
            self._hosts[target] = self._stack.enter_context(host)
        return self._hosts[target]

    def forget(self):
        (self.folder / "tools.log").write_text("")
        self.model.requests.clear()
        self.link.messages.clear()
        self.link.answers.clear()

    @property
    def ran(self):
        return (self.folder / "tools.log").read_text().splitlines()

    @property
    def told(self):
        """The last request to the model."""
        return said(self.model.requests[-1])

    def mock(self, name, **answer):
        self.link.answers["tool-begin"] = lambda begin: answer if begin["name"] == name else {}


def having(*names):
    """The frameworks whose example defines all these names."""
    sources = {framework: (EXAMPLES / framework / "agent.py").read_text() for framework in FRAMEWORKS}
    found = [
        pytest.param(framework, marks=pytest.mark.xdist_group(f"object-{framework}"))
        for framework, source in sources.items()
        if all(re.search(rf"^(async )?(def )?{name}\b", source, re.M) for name in names)
    ]
    return pytest.mark.parametrize("shop", found, indirect=True)


@pytest.fixture(scope="module")
def shops(tmp_path_factory, preloaded):
    made = {}
    with ExitStack() as stack:

        def shop_of(framework):
            if framework not in made:
                made[framework] = Shop(framework, tmp_path_factory.mktemp(framework), stack, preloaded)
            return made[framework]

        yield shop_of


@pytest.fixture
def shop(request, shops):
    found = shops(request.param)
    found.forget()
    return found


def calls(turn):
    """Each call's name and arguments, once."""
    found = {call["call_id"]: (call["name"], call["arguments"]) for call in turn.of("tool_call")}
    return [(name, json.loads(given) if isinstance(given, str) else given) for name, given in found.values()]


def results(turn):
    return json.dumps([result["result"] for result in turn.of("tool_result")])


def texts(messages, role):
    return "\n".join(text for its_role, text in messages if its_role == role)


@having("agent")
def test_loading_lists_the_tools_and_sources_and_runs_nothing(shop):
    loaded = shop.host().load()

    assert (loaded["kind"], loaded.get("framework"), loaded.get("name")) == ("loaded", shop.framework, "clerk"), loaded
    [lookup] = [tool for tool in loaded["tools"] if tool["name"] == "lookup"]
    assert (lookup["description"], list(lookup["parameters"]["properties"])) == ("Finds an order.", ["order"])
    assert (loaded["sources"], loaded["concurrent"]) == ([str(shop.folder / "agent.py")], True)
    assert (shop.ran, shop.model.requests) == ([], [])


@having("agent")
def test_a_tool_turn_streams_and_reports_its_call_usage_and_prints(shop):
    turn = shop.host().turn("lookup 7")

    assert calls(turn) == [("lookup", {"order": "7"})]
    assert "order 7 has shipped" in results(turn)
    assert re.fullmatch(r"Done: .*order 7 has shipped.*", turn.text)
    assert (turn.of("text")[0]["piece"], turn.tokens, shop.ran) == ("Done", (20, 10), ["lookup 7"])
    assert "looking up 7" in turn.printed
    [begin], [end] = shop.link.of("tool-begin"), shop.link.of("tool-end")
    assert (begin["name"], begin["arguments"], begin["delegates"]) == ("lookup", {"order": "7"}, False)
    assert begin["call_id"] == turn.of("tool_call")[0]["call_id"]
    assert (end["id"], end["at"] >= begin["at"], "has shipped" in str(end["result"])) == (begin["id"], True, True)
    assert shop.framework in shop.link.of("turn-begin")[0]["tools_watched"]


@having("agent")
def test_reasoning_is_kept_apart_from_the_answer(shop):
    turn = shop.host().turn("think")

    assert ("".join(each["piece"] for each in turn.of("reasoning")), turn.text) == ("Let me think.", "You said: think")


@having("agent")
def test_the_context_reaches_a_tool(shop):
    assert "Ada" in results(shop.host().turn("whoami"))


@having("agent")
def test_a_file_reaches_the_model_in_this_turn_and_the_next(shop):
    turn = shop.host().turn("Look", files=[{"name": "dot.png", "media_type": "image/png", "data": PIXEL}])
    shop.host().turn("Again", history=turn.history)

    assert [f"data:image/png;base64,{PIXEL}" in json.dumps(request) for request in shop.model.requests] == [True, True]


@having("agent")
def test_earlier_messages_stand_in_for_a_missing_history(shop):
    earlier = [{"role": "user", "content": "One"}, {"role": "assistant", "content": "Two"}]

    shop.host().turn("Four", history=shop.host().turn("Three", messages=earlier).history)

    assert [text for role, text in shop.told if role != "system"] == ["One", "Two", "Three", "You said: Three", "Four"]
    assert texts(shop.told, "system").count("You are the clerk.") == 1


@having("agent")
def test_a_sub_agent_is_a_step_and_its_tool_runs_inside_the_delegation(shop):
    turn = shop.host().turn("delegate lookup 9")

    assert [(step["step_kind"], step["name"]) for step in turn.of("start_step")] == [("agent", "researcher")]
    assert "researcher" in [speaker["author"] for speaker in turn.of("speak_as")]
    assert ("lookup", {"order": "9"}) in calls(turn)
    assert (shop.ran, turn.tokens, "order 9 has shipped" in turn.text) == (["lookup 9"], (40, 20), True)
    outer, inner = shop.link.of("tool-begin")
    assert (inner["name"], inner["traceparent"].split("-")[2]) == ("lookup", outer["id"])


@having("agent")
def test_twenty_turns_at_once_each_keep_their_own_calls_and_prints(shop):
    host, waiting = shop.host(), shop.host().start("wait")
    traces = [f"{number + 1:032x}" for number in range(20)]

    turns = [
        host.start(f"delegate lookup {number}", conversation_id=f"c{number}", traceparent=f"00-{trace}-{'1' * 16}-01")
        for number, trace in enumerate(traces)
    ]

    for number, turn in enumerate(turns):
        assert f"order {number} has shipped" in turn.done().text
        assert [line for line in turn.printed if "looking up" in line] == [f"looking up {number}"]
    lookups = [begin for begin in shop.link.of("tool-begin") if begin["name"] == "lookup"]
    assert {int(b["arguments"]["order"]): b["traceparent"].split("-")[1] for b in lookups} == dict(enumerate(traces))
    assert host.cancel(waiting)["kind"] == "cancelled"


@having("agent")
def test_a_waiting_turn_shows_where_it_is_and_can_be_cancelled_alone(shop):
    host = shop.host()
    waiting = host.start("wait")
    eventually(lambda: shop.ran == ["wait"], 60)

    status, ended = host.ask("status").end, host.cancel(waiting)

    assert "await asyncio.sleep(600)" in status["stacks"]
    assert (ended["kind"], ended["still_running"], host.turn("Hi").text) == ("cancelled", False, "You said: Hi")
    assert "asyncio.sleep(600)" not in host.ask("status").end["stacks"]
    assert len(shop.model.requests) == 2


@having("agent")
def test_a_branch_in_a_new_process_has_the_history_and_the_new_prompt_and_runs_no_tool_again(shop):
    first = shop.host().turn("lookup 7")
    second = shop.host().turn("Thanks", history=first.history)

    branch = shop.host("edited.py:agent").turn("Bye", history=first.history)

    assert (texts(shop.told, "user"), shop.ran) == ("lookup 7\nBye", ["lookup 7"])
    assert "order 7 has shipped" in texts(shop.told, "tool")
    assert "You are the manager." in texts(shop.told, "system")
    assert "You are the clerk." not in json.dumps(shop.model.requests[-1])
    assert (branch.text, branch.tokens, calls(branch)) == ("You said: Bye", (10, 5), [])
    for child in (second, branch):
        assert child.history["items"][: len(first.history["items"])] == first.history["items"]
        assert "has shipped" not in json.dumps({**child.history, "items": None})


@having("agent")
def test_an_approval_outlives_its_process_and_can_be_answered_either_way(shop):
    paused = shop.host().turn("refund 7", history=shop.host().turn("Hi").history)
    [pause], other = paused.of("pause"), shop.host("edited.py:agent")
    assert (pause["waits_for"], pause["call_id"]) == ("approval", paused.of("tool_call")[0]["call_id"])

    declined = other.turn(history=paused.history, answers=[{"call_id": pause["call_id"], "approved": False}])
    ignored = other.turn("Never mind", history=paused.history)
    assert (shop.ran, declined.of("pause"), declined.text[:5]) == ([], [], "Done:")
    assert ignored.text.endswith("You said: Never mind")

    approved = other.turn(history=paused.history, answers=[{"call_id": pause["call_id"], "approved": True}])
    other.turn("Thanks", history=approved.history)
    assert (shop.ran, approved.tokens) == (["refund 7"], (10, 5))
    assert [result["call_id"] for result in approved.of("tool_result")] == [pause["call_id"]]
    assert (texts(shop.told, "user"), texts(shop.told, "tool").count("is refunded")) == ("Hi\nrefund 7\nThanks", 1)


@having("agent")
def test_a_call_runs_with_edited_arguments_where_its_pause_offers_that(shop):
    paused = shop.host().turn("refund 7")
    [pause] = paused.of("pause")
    assert pause["editable"] == (shop.framework in ("langchain", "pydantic_ai"))
    if not pause["editable"]:
        return
    edited = {"order": "8"}

    answer = {"call_id": pause["call_id"], "approved": True, "arguments": edited}
    resumed = shop.host().turn(history=paused.history, answers=[answer])

    assert shop.ran == ["refund 8"]
    assert [each["arguments"] for each in resumed.of("tool_call") if each["arguments"] != edited] == []


@having("agent")
def test_a_tool_that_ran_beside_a_paused_one_does_not_run_again(shop):
    paused = shop.host().turn("lookup 1 refund 2")

    shop.host().turn(history=paused.history, answers=[{"approved": True}])

    assert sorted(shop.ran) == ["lookup 1", "refund 2"]


@having("agent")
def test_a_mocked_tool_does_not_run_beside_a_real_one_and_the_next_turn_knows_its_result(shop):
    shop.mock("lookup", result="it is lost")

    shop.host().turn("Thanks", history=shop.host().turn("lookup 7 whoami").history)

    assert shop.ran == ["whoami"]
    assert ("it is lost" in texts(shop.told, "tool"), "Ada" in texts(shop.told, "tool")) == (True, True)
    assert len(shop.link.of("tool-end")) == 2


@having("agent")
def test_a_sub_agents_tool_can_be_mocked(shop):
    shop.mock("lookup", result="it is lost")

    assert ("it is lost" in shop.host().turn("delegate lookup 9").text, shop.ran) == (True, [])


@having("agent")
def test_a_mock_skips_neither_validation_nor_approval(shop):
    shop.link.answers["tool-begin"] = {"result": "mocked"}

    invalid, paused = shop.host().turn("invalid"), shop.host().turn("refund 7")
    approved = shop.host().turn(history=paused.history, answers=[{"approved": True}])

    assert (invalid.text[:5], "mocked" in invalid.text, len(paused.of("pause"))) == ("Done:", False, 1)
    assert ("mocked" in approved.text, shop.ran) == (True, [])


@having("agent")
def test_a_mocked_error_ends_as_the_real_one_does(shop):
    real = shop.host().start("fail").until()
    [end] = shop.link.of("tool-end")
    shop.mock("fail", error=end["error"])

    mocked = shop.host().start("fail").until()

    assert "the warehouse is closed" in end["error"]
    assert (mocked.end["kind"], mocked.text, shop.ran) == (real.end["kind"], real.text, ["fail"])
    if real.end["kind"] == "failed":
        assert shop.source.splitlines()[real.end["line"] - 1].strip() == 'raise ValueError("the warehouse is closed")'


@having("structured")
def test_structured_output_is_a_value(shop):
    turn = shop.host("agent.py:structured").turn("Judge this")

    assert [output["value"] for output in turn.of("output")] == [{"approved": True, "reason": "fine"}]


@having("triage")
def test_a_handoff_runs_whatever_the_link_says_and_the_next_turn_goes_to_the_new_agent(shop):
    shop.link.answers["tool-begin"] = {"result": "mocked"}
    host = shop.host("agent.py:triage")

    turn = host.turn("Hi", history=host.turn("handoff").history)

    assert [begin["delegates"] for begin in shop.link.of("tool-begin")] == [True]
    assert (turn.text, turn.of("speak_as")[0]["author"]) == ("You said: Hi", "billing")
    assert "You are billing." in texts(shop.told, "system")


@having("with_mcp")
def test_an_mcp_tool_runs_or_is_mocked(shop):
    host = shop.host("agent.py:with_mcp")
    real = host.turn("stock 7")
    shop.mock("stock", result="sold out")

    mocked = host.turn("stock 8")

    assert ("3 in stock" in real.text, "sold out" in mocked.text, shop.ran) == (True, True, ["stock 7"])
    assert [begin["arguments"] for begin in shop.link.of("tool-begin")] == [{"order": "7"}, {"order": "8"}]
