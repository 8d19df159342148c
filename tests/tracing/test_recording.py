import json
import re
from pathlib import Path

import pytest

import greenroom
from greenroom.core.errors import InputError
from greenroom.core.turn.recorded_call import RecordedCall
from greenroom.models.apis.chat_completions import ChatCompletions
from greenroom.tracing.calls.model_reply import ModelReply
from greenroom.tracing.replay.recording import Recording
from tests.support.fake_agent import END, Play, delta, says
from tests.support.processes import free_port
from tests.support.tracing import PYTHON, asking

KEY = "sk-upstream-key-0123456789"
# No SDK, so that it starts quickly. It asks for the models when it starts, and streams.
AGENT = """
import json, os, sys, urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer

def call(path, body=None):
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    data = body and json.dumps(body).encode()
    return urllib.request.urlopen(urllib.request.Request(os.environ["OPENAI_BASE_URL"] + path, data, headers)).read()

class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["message"]
        try:
            output = call("/chat/completions", {"messages": [{"role": "user", "content": message}]}).decode()
        except OSError:
            output = "Sorry."
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"output": output}).encode())

call("/models")
HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


def configure(project, message="Capital?", **settings):
    port = free_port()
    (project / "agent.py").write_text(AGENT)
    bot = {"protocol": "rest", "url": f"http://127.0.0.1:{port}", "command": f"'{PYTHON}' agent.py {port}", **settings}
    (project / "greenroom.yaml").write_text(json.dumps({"agents": {"bot": bot}}))
    (project / "paris.greenroom.yaml").write_text(f"agent: bot\nsteps: [send_user_message: '{message}']")


async def run(project, mode):
    return (await greenroom.run_tests_async(folder=project, mode=mode)).cases[0]


@pytest.mark.slow
async def test_a_recording_holds_no_key_and_replays_without_the_network(project, fake_agent, monkeypatch):
    model = fake_agent(says("Par", "is"))
    configure(project, tap={"openai": f"{model.url}/v1"})
    path = project / "paris.recording.json"
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    live = await run(project, "record")
    monkeypatch.delenv("OPENAI_API_KEY")
    model.requests.clear()

    replayed = await run(project, "replay")
    configure(project, "Largest city?", tap={"openai": f"{model.url}/v1"})
    changed = await run(project, "replay")

    assert [call["route"] for call in json.loads(path.read_text())["calls"]] == [
        "GET /models",
        "POST /chat/completions",
    ]
    assert KEY not in path.read_text()
    assert replayed.turns[0].text.replace(" ", "") == live.turns[0].text.replace(" ", "")
    assert (replayed.problems, model.requests) == ([], [])
    assert replayed.turns[0].steps[1].response["choices"][0]["message"]["content"] == "Paris"
    assert '-$.messages.0.content: "Capital?"\n+$.messages.0.content: "Largest city?"' in changed.problems[0].diff


async def test_recording_refuses_an_agent_that_it_did_not_start(project, fake_agent):
    configure(project, url=fake_agent().url)
    assert "Something already listens" in (await run(project, "record")).problems[0].message

    configure(project, command=None)
    with pytest.raises(InputError, match="has no command"):
        await run(project, "record")


async def test_a_command_that_dies_is_reported_with_its_output(project):
    configure(project, command="echo boom; exit 3")

    assert "exited with status 3. Its last output:\nboom" in (await run(project, "live")).problems[0].message


def call(request, answer=None):
    return RecordedCall("openai", "POST /chat/completions", request, body=answer)


def test_a_file_of_the_first_format_still_plays():
    recording = Recording.load(Path(__file__).parents[1] / "fixtures" / "released" / "recording-1.json")

    assert recording.play(call(asking("Hello"))).pieces() == [b'data: {"choices":[]}\n\n', b"data: [DONE]\n\n"]


def test_a_file_of_the_second_format_still_plays():
    recording = Recording.load(Path(__file__).parents[1] / "fixtures" / "released" / "recording-2.json")
    request = recording.calls[2].request

    assert request["messages"][0]["content"] == "".join(f"Rule {n}: be brief and kind.\n" for n in range(9))
    assert (len(request["messages"]), request["tools"]) == (4, recording.calls[0].request["tools"])
    assert [b'"Par"' in piece for piece in recording.play(call(request)).pieces()] == [True, False, False]
    assert (recording.play_tool("capital", {"of": "France"}).result, recording.spared) == ("Paris", {1})


def test_calls_are_found_by_content_and_equal_ones_in_order():
    recording = Recording([call({"a": 1, "b": 2}, "first"), call({"a": 2}, "other"), call({"a": 1, "b": 2}, "second")])

    asked = [{"a": 2}, {"b": 2, "a": 1.0}, {"a": 1, "b": 2}, {"a": 1, "b": 2}]

    assert [recording.play(call(each)).body for each in asked] == ["other", "first", "second", "second"]
    assert recording.play(call({"a": "2"})) is None


def test_volatile_text_and_fields_are_ignored_by_pattern():
    recorded = call(asking("Hi", "Today is 2026-01-01.", metadata={"id": 1}))
    recording = Recording([recorded], ignore=[r"\d{4}-\d\d-\d\d", "$.metadata.*"])

    assert recording.play(call(asking("Hi", "Today is 2031-12-24.", metadata={"id": 2}))) is recorded
    assert recording.play(call(asking("Hi", "Today was 2026-01-01.", metadata={"id": 1}))) is None


def test_an_ignored_path_may_quote_a_key_and_cover_a_list():
    def asked(trace, step, name="plan"):
        return call(asking("Hi", metadata={"x-trace.id": trace, "steps": [{"id": step, "name": name}]}))

    recording = Recording([recorded := asked(1, 1)], ignore=["$['metadata']['x-trace.id']", "$.metadata.steps[*].id"])

    assert recording.play(asked(2, 3)) is recorded
    assert recording.play(asked(2, 3, "act")) is None


def test_the_diff_of_a_long_prompt_shows_the_place_that_changed():
    recording = Recording([call(asking("Hi", f"{'word ' * 2000}Be brief.{' word' * 2000}"))])

    diff = recording.mismatch(call(asking("Hi", f"{'word ' * 2000}Be wordy.{' word' * 2000}")))

    assert ("Be brief." in diff, "Be wordy." in diff, len(diff) < 1200) == (True, True, True)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (None, "There is no recording"),
        ("{\n<<<<<<<", "json:2: this is not valid JSON"),
        ("[]", "is not a recording"),
        ('{"version": 1, "calls": [{"route": 1}]}', "is not a recording"),
        ('{"version": 1, "calls": [{"provider": "openai", "route": "GET /", "status": 20}]}', "is not a recording"),
        ('{"version": 3}', "a later Greenroom"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, complaint):
    path = tmp_path / "a.recording.json"
    if text:
        path.write_text(text)

    with pytest.raises(InputError, match=complaint):
        Recording.load(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_recording_reads_as_windows_saves_it(tmp_path, encoding):
    Recording([call({"city": "Z\xfcrich"}, "mild")]).save(path := tmp_path / "a.recording.json")
    path.write_text(path.read_text("utf-8"), encoding, newline="\r\n")

    assert Recording.load(path).play(call({"city": "Z\xfcrich"})).body == "mild"


@pytest.mark.slow
async def test_a_key_that_the_model_spells_over_several_events_is_not_recorded(project, fake_agent, monkeypatch):
    pieces = [f"It is {KEY[:5]}", KEY[5:14], f"{KEY[14:]}, yes"]
    arguments = [
        delta(tool_calls=[{"index": index, "id": f"c{index}", "function": {"arguments": piece}}])
        for piece in pieces
        for index in (0, 1)
    ]
    model = fake_agent(Play([delta("Well. "), *map(delta, pieces), *arguments, END]))
    configure(project, "What is my key?", tap={"openai": f"{model.url}/v1"})
    monkeypatch.setenv("OPENAI_API_KEY", KEY)

    await run(project, "record")
    recording = Recording.load(project / "paris.recording.json")

    reply = ModelReply(ChatCompletions(), 200, "text/event-stream")
    for piece in (pieces := recording.calls[-1].pieces()):
        reply.feed(piece)
    message = reply.response["choices"][0]["message"]
    assert re.fullmatch(r"Well\. It is \[redacted:\w+\], yes", message["content"])
    assert [each["function"]["arguments"] for each in message["tool_calls"]] == [message["content"][6:]] * 2
    assert (KEY[5:14].encode() in b"".join(pieces), b'"Well. "' in pieces[0]) == (False, True)
