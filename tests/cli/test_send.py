import pytest

from tests.support.fake_agent import says, whole


def test_the_demo_answers_what_was_typed_and_not_the_words_in_a_file(cli, project):
    (project / "notes.txt").write_text("The weather in Oslo\nwill fail.")

    [turn] = cli.turns("demo", "What does this say?", "--file", "notes.txt")

    assert turn["text"] == 'I got "notes.txt" as text. It begins: The weather in Oslo will fail.'


def test_messages_make_one_conversation_with_the_flags_applied(cli, fake_agent):
    agent = fake_agent(says("Line\u2028one"), whole({"error": "boom"}, 500))
    flags = ["--protocol", "openai", "--model", "m", "--header", "X-A: 1", "--param", "p=2", "--body", '{"seed": 3}']

    done = cli("send", agent.url, "- no", "007", *flags, "--json")

    assert (done.returncode, len(done.stdout.splitlines()), done.stderr) == (1, 2, "")
    assert [request.path for request in agent.requests] == ["/v1/chat/completions"] * 2
    last = agent.posts[1]
    assert [message["content"] for message in last.json["messages"]] == ["- no", "Line\u2028one", "007"]
    assert (last.headers["x-a"], last.query, last.json["seed"], last.json["model"]) == ("1", "p=2", 3, "m")


def test_the_answer_alone_is_on_standard_output_and_cannot_drive_the_terminal(cli, fake_agent):
    done = cli(
        "send",
        fake_agent(says("<think>Hm.</think>", "Red \x1b[31m é")).url + "/v1",
        "Hi",
        env={"PYTHONIOENCODING": "ascii"},
    )

    assert (done.returncode, done.stdout) == (0, "Red \\x1b[31m é\n")
    assert "[reasoning] Hm." in done.stderr
    assert "tokens unknown, cost unknown" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["demo"], "Give a message"),
        (["dmeo", "Hi"], 'Did you mean "demo"?'),
        (["demo", "Hi", "--protocol", "opnai"], 'Did you mean "openai"?'),
        (["demo", "Hi", "--body", "{a: 1}"], "--body is not valid JSON"),
        (["demo", "Hi", "--header", "oops"], "--header needs a name and a value"),
        (["demo", "Hi", "--timeout", "0"], "must be greater than 0"),
        (["demo", "Hi", "--colour"], "--colour"),
    ],
)
def test_wrong_usage_exits_2_with_advice(arguments, words, cli):
    done = cli("send", *arguments, "--json")

    assert (done.returncode, done.stdout, "Traceback" in done.stderr) == (2, "", False)
    assert words in done.stderr
