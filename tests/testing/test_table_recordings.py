"""A test with a table has one recording, in which each row finds its own part."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import greenroom
from greenroom.tracing.replay import row_file
from tests.support.fake_agent import says, whole
from tests.testing.test_replay import QUIET_AGENT, configure

TEST = """
agent: bot
cases: cities.csv
replay: {ignore: ['Process [0-9]+'], run_tools: [get_weather]}
steps:
  - send_user_message: "{{city}}"
  - expect_tool_call: {name: get_weather, arguments: {city: "{{city}}"}}
  - expect_text: "{{answer}}"
  - expect_judge: Names {{city}}.
"""


def forecast(request):
    city, last = request.json["messages"][1]["content"], request.json["messages"][-1]
    function = {"name": "get_weather", "arguments": json.dumps({"city": city})}
    call = {"tool_calls": [{"id": "c1", "type": "function", "function": function}]}
    message = {"role": "assistant", **({"content": f"Sunny in {city}."} if last["role"] == "tool" else call)}
    return whole({"choices": [{"message": message, "finish_reason": "stop"}]})


@pytest.mark.slow
async def test_rows_replay_from_one_recording_however_the_table_changes(write, project, fake_agent):
    model, judge = fake_agent(forecast), fake_agent(lambda _: says('{"pass": true, "reason": "It does."}'))
    configure(write, model.url, f"  judge: {{url: '{judge.url}/v1', protocol: openai, model: m}}\njudge: judge\n")
    write("agent.py", QUIET_AGENT)
    write("t.greenroom.yaml", TEST)

    async def run(mode, *rows):
        write("cities.csv", "\n".join(["city,answer", *rows]))
        report = await greenroom.run_tests_async(folder=project, mode=mode)
        return [(case.status, *(step.message for step in case.steps if step.message)) for case in report.cases]

    def statuses(results):
        return [result[0] for result in results]

    recorded = await run("record", "Paris,Sunny", "Rome,Sunny", "Oslo,Sunny", "Bern,Sunny", "Riga,Sunny")
    assert statuses(recorded) == ["passed"] * 5, recorded
    assert sorted(file.name for file in project.glob("t.*.json")) == ["t.recording.json", "t.verdicts.json"]
    calls = len(model.requests), len(judge.requests)

    replayed = await run("replay", "Lima,Sunny", "Riga,Sunny", "Oslo,Rain", "Paris,in Paris")
    assert statuses(replayed) == ["error", "passed", "failed", "passed"], replayed
    assert "has nothing for this row" in replayed[0][1]
    assert (len(model.requests), len(judge.requests)) == calls

    await run("record", "Lima,Sunny", "Riga,Sunny")
    assert "Paris" not in (project / "t.recording.json").read_text() + (project / "t.verdicts.json").read_text()


def test_writers_side_by_side_lose_no_row(tmp_path):
    path, keys = tmp_path / "t.recording.json", [row_file.row_key(n, n) for n in range(40)]

    def record(share):
        writer = row_file.RowWriter(path, set(keys))
        for key in share:
            writer.add(key, {"said": key})
        writer.flush()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(record, (keys[start::4] for start in range(4))))
    assert row_file.read(path).parts == {key: {"said": key} for key in keys}
