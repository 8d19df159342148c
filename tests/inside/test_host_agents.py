"""What the host does for any agent, and for graphs that are written by hand. No model is needed."""

from contextlib import ExitStack

import pytest

from tests.inside.hosting import Host, environment, interpreter_of
from tests.inside.scripted_model import ScriptedModel
from tests.support.processes import eventually

GRAPH = """
import asyncio, dataclasses, datetime, operator, sys, time
from typing import Annotated
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

@dataclasses.dataclass
class Basket:
    turns: int = 0

class State(MessagesState):
    words: Annotated[list, operator.add]
    day: datetime.date

def ask(state):
    print("asked")
    return {"messages": [("ai", "Hello " + interrupt("Your name?"))]}

def remember(state):
    print("remembered")
    return {"day": datetime.date(2020, 1, 2)}

def sleep_in_a_thread():
    time.sleep(600)

async def answer(state, runtime):
    word = state["messages"][-1].text
    runtime.context.turns += 1
    print(word)
    if word == "block": time.sleep(600)
    if word == "thread": await asyncio.to_thread(sleep_in_a_thread)
    if word == "exit": sys.exit("Gone")
    day = state["day"].year if "day" in state else None
    return {"messages": [("ai", f"{runtime.context.turns} {day}")], "words": [word]}

inner = StateGraph(State).add_sequence([remember, ask]).add_edge(START, "remember").compile()
outer = (
    StateGraph(State, context_schema=Basket).add_node(answer).add_node("inner", inner)
    .add_conditional_edges(START, lambda state: "inner" if state["messages"][-1].text == "ask" else "answer")
    .compile()
)
"""
pytestmark = pytest.mark.xdist_group("object-langchain")


@pytest.fixture(scope="module")
def hosted(tmp_path_factory):
    with ExitStack() as stack:

        def start(source, target="bot.py", framework="langchain"):
            folder = tmp_path_factory.mktemp("project")
            (folder / "bot.py").write_text(source)
            # Should a key turn up after all, the call stays on this machine.
            variables = environment(OPENAI_BASE_URL=stack.enter_context(ScriptedModel()).url)
            return stack.enter_context(Host(target, folder, python=interpreter_of(framework), env=variables))

        yield start


@pytest.fixture(scope="module")
def graph(hosted):
    return hosted(GRAPH)


def test_a_file_opens_its_one_root_agent(graph):
    assert graph.load()["name"] == "outer"


def test_each_conversation_has_its_own_context_and_the_state_goes_on_from_the_history(graph):
    first = graph.turn("a", conversation_id="one", state={"words": ["given"]})
    second = graph.turn("b", conversation_id="one", history=first.history, state=first.of("state")[0]["state"])

    assert (first.text, second.text, graph.turn("c", conversation_id="two").text) == ("1 None", "2 None", "1 None")
    assert second.of("state")[0]["state"] == {"words": ["given", "a", "b"]}


def test_a_subgraph_goes_on_from_its_question_and_the_state_keeps_its_types(graph):
    paused = graph.turn("ask", conversation_id="three")
    [pause] = paused.of("pause")

    resumed = graph.turn(conversation_id="three", history=paused.history, answers=[{"text": "Ada"}])
    later = graph.turn("a", conversation_id="three", history=resumed.history, state=resumed.of("state")[0]["state"])

    assert (pause["waits_for"], pause["prompt"], paused.text) == ("input", "Your name?", "")
    assert (resumed.text, resumed.printed, later.text) == ("Hello Ada", ["asked"], "1 2020")


def test_sys_exit_fails_only_its_turn(graph):
    failed = graph.start("exit").end

    assert (failed["message"], graph.turn("a", conversation_id="four").text) == ("SystemExit: Gone", "1 None")


def test_a_thread_that_outlives_its_cancelled_turn_and_a_blocked_loop_are_reported(hosted):
    host = hosted(GRAPH + "def make(): return outer", "bot:make")
    sleeping = host.start("thread")
    eventually(lambda: "in sleep_in_a_thread" in host.ask("status").end["stacks"], 60)
    assert host.cancel(sleeping)["still_running"] is True

    blocking = host.start("block").until("print")
    status = host.ask("status").end

    assert (status["blocked"], status["blocked_by"], "in answer" in status["stacks"]) == (True, blocking.id, True)


def test_a_chain_gets_the_text_and_the_earlier_messages(hosted):
    host = hosted(
        "from langchain_core.prompts import ChatPromptTemplate\n"
        "chain = ChatPromptTemplate([('placeholder', '{chat}'), ('user', '{topic}!')]) | (lambda p: p.to_string())"
    )

    assert host.turn("Two", messages=[{"role": "user", "content": "One"}]).text == "Human: One\nHuman: Two!"


@pytest.mark.parametrize(
    ("framework", "source", "cause", "words"),
    [
        ("langchain", GRAPH.replace("int = 0", "int"), "missing_context", "needs a context of type Basket"),
        ("langchain", GRAPH + "other = outer.copy()", "not_an_agent", "several agents: outer, other"),
        ("openai_agents", "from agents import Agent\nagent = Agent('bot')", "missing_key", "OPENAI_API_KEY is not set"),
    ],
    ids=["context", "roots", "key"],
)
def test_an_agent_that_cannot_run_says_what_it_lacks(framework, source, cause, words, hosted):
    failed = hosted(source, framework=framework).start("Hi").end

    assert (failed["cause"], words in failed["message"]) == (cause, True), failed
