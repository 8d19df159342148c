import subprocess
import sys

import pytest

import greenroom
from tests.support.fake_agent import says

MOCKS = {"get_weather": {"result": {"temp_c": 18}}}


def test_a_chat_does_what_a_file_does(weather_agent, project):
    with greenroom.Chat("weather", folder=project, mocks=MOCKS) as chat:
        turn = chat.send("What is the weather in Paris?")
        chat.expect_tool_call("get_weather", {"city": {"$contains": "Par"}}, result={"temp_c": 18}, count=1)
        chat.expect_no_tool_call("delete_file")
        chat.expect_tool_order("get_weather")
        chat.expect_text("18", not_contains=["sorry"])
        with pytest.raises(AssertionError, match=r'actual: +get_weather\(city: "Pariss"\)'):
            chat.expect_tool_call("get_weather", {"city": "Paris"})
        with pytest.raises(AssertionError, match="reported no cost"):
            chat.expect_budget(cost_usd=1)
        with pytest.raises(AssertionError, match="not JSON"):
            chat.expect_json()
    assert turn.text == "It is 18 C in Pariss."


async def test_an_async_chat_answers_pauses_and_asks_the_judge(project, fake_agent):
    judge = fake_agent(says('{"verdict": "fail", "reason": "Too curt."}'))
    async with greenroom.AsyncChat("demo", folder=project) as chat:
        await chat.send("Delete the old report")
        chat.expect_pause("approval", tool="delete_file")
        assert (await chat.answer("no")).text == "Not deleted."
        with pytest.raises(AssertionError, match="Too curt"):
            await chat.expect_judge("Explains itself.", judge=judge.url)
        with pytest.raises(AssertionError, match="boom"):
            await chat.send("fail")
        await chat.send("fail", may_fail=True)
        chat.expect_error("boom", kind="agent")


async def test_the_synchronous_chat_works_inside_a_running_loop_as_in_a_notebook(project):
    with greenroom.Chat("demo", folder=project) as chat:
        assert chat.send("What is the weather?").text == "It is 18 C in Paris."


def test_wrong_use_is_an_input_error_that_says_what_to_do(project):
    with pytest.raises(greenroom.InputError, match='Did you mean "demo"'), greenroom.Chat("dem", folder=project):
        pass
    with pytest.raises(greenroom.InputError, match='Did you mean "mocks"'):
        greenroom.Chat("demo", mock={})
    with greenroom.Chat("demo", folder=project) as chat, pytest.raises(greenroom.InputError, match="Send a message"):
        chat.expect_text("Hi")
    with pytest.raises(greenroom.InputError, match="not open"):
        chat.send("Hi")


def test_the_pytest_plugin_loads_nothing_but_itself():
    code = (
        "import sys, pytest; before = set(sys.modules); import greenroom.testing.pytest_plugin; "
        "print(*sorted(set(sys.modules) - before))"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert loaded.split() == ["greenroom", "greenroom.testing", "greenroom.testing.pytest_plugin"]


def test_the_public_names_change_only_on_purpose():
    assert " ".join(greenroom.__all__) == (
        "Abilities Adapter AgentMessage AsyncChat CaseResult Chat InputError Match Pending Reply Report Request "
        "StepResult ToolCall Turn TurnError Usage UserMessage run_tests run_tests_async"
    )
    assert [getattr(greenroom, name).__name__ for name in greenroom.__all__] == greenroom.__all__
