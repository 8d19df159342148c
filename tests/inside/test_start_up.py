"""The code inside loads in every child process, so it must cost little and never be in the way."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

PYTHON_CALL = """
import sys, urllib.request
print(urllib.request.urlopen(sys.argv[1], b'{"model": "plain"}').status)
"""
NODE_CALL = """
fetch(process.argv[1], { method: "POST", body: '{"model": "plain"}' }).then(({ status }) => console.log(status))
"""
CALLS = {
    "python": [sys.executable, "-c", PYTHON_CALL],
    "node": [Path(sys.executable).with_name("node"), "-e", NODE_CALL],
}


def output(command, environment):
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    return done.stdout.strip()


def test_start_up_imports_nothing_heavy_and_says_hello(link):
    command = [sys.executable, "-c", "import sys; print(*sys.modules)"]

    alone = output(command, {**os.environ, "PYTHONPATH": ""}).split()
    added = set(output(command, link.environment()).split()) - set(alone)

    assert added.isdisjoint({"typing", "json", "re", "asyncio", "socket", "inspect", "threading", "dataclasses"})
    assert [hello["runtime"] for hello in link.of("hello")] == ["python"]


def test_the_users_own_sitecustomize_still_runs(link, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("MINE = 'mine'")
    environment = link.environment()
    environment["PYTHONPATH"] += f"{os.pathsep}{tmp_path}"

    assert output([sys.executable, "-c", "import sitecustomize; print(sitecustomize.MINE)"], environment) == "mine"
    assert len(link.of("hello")) == 1


@pytest.mark.parametrize("runtime", CALLS)
def test_a_call_goes_ahead_when_greenroom_is_gone(link, provider, runtime):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        environment = link.environment(GREENROOM_LINK=f"http://127.0.0.1:{not_listening.getsockname()[1]}")

        assert output([*CALLS[runtime], f"{provider.url}/chat/completions"], environment) == "200"


@pytest.mark.parametrize("runtime", CALLS)
def test_a_held_reply_is_not_passed_on_when_greenroom_is_gone(link, provider, runtime):
    link.answers |= {"model-begin": {"hold": True}, "model-end": None}

    with pytest.raises(subprocess.CalledProcessError) as failed:
        output([*CALLS[runtime], f"{provider.url}/chat/completions"], link.environment())

    assert (failed.value.stdout, len(provider.requests)) == ("", 1)
    assert "Greenroom did not answer" in failed.value.stderr


@pytest.mark.parametrize("runtime", CALLS)
@pytest.mark.parametrize(("path", "reports"), [("/v1/rerank", 1), ("/v10/rerank", 0), ("/v1/traces/ingest", 0)])
def test_what_goes_under_a_base_url_is_reported(link, provider, runtime, path, reports):
    output([*CALLS[runtime], provider.url + path], link.environment(OPENAI_BASE_URL=f"{provider.url}/v1/"))

    assert len(link.of("model-end")) == reports


def test_a_tool_is_the_step_of_what_it_does_and_does_not_run_unanswered_in_a_replay(link):
    program = """
from greenroom_inside import tools, turns
with turns.within("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"):
    outer = tools.ToolRun("outer", {"ids": {1}}, framework="mine", delegates=True)
    print(outer.begin().runs)
    with outer.inside():
        print(tools.ToolRun("inner", {}, framework="mine").begin().runs)
    outer.end(error=ValueError("No city"))
    outer.end("Too late")
"""
    link.answers["tool-begin"] = None

    assert output([sys.executable, "-c", program], link.environment(GREENROOM_LINK_REQUIRED="1")) == "True\nFalse"
    (outer, inner), [end] = link.of("tool-begin"), link.of("tool-end")
    assert inner["traceparent"] == f"00-0af7651916cd43dd8448eb211c80319c-{outer['id']}-01"
    assert (outer["arguments"], end["error"]) == ({"ids": [1]}, "No city")


def test_node_says_hello_after_a_slow_start(link):
    blocked = "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2200)"

    output([CALLS["node"][0], "-e", blocked], link.environment())

    assert "node" in [hello["runtime"] for hello in link.of("hello")]
