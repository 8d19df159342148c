from contextlib import closing

from greenroom.store.database import Database
from greenroom.store.search import search_index
from tests.support.fake_agent import says
from tests.support.large_texts import prose
from tests.support.postgres import postgres_env
from tests.support.teams import signed_in
from tests.testing.test_tables import workbook


def test_a_laptops_data_is_copied_to_a_team(start_server, cli, project, fake_agent, postgres_url, tmp_path):
    agent = fake_agent(says("It is warm in Zürich."))
    (project / "greenroom.yaml").write_text(
        f"agents:\n  weather: {{url: '{agent.url}', protocol: openai}}\n  local: {{python: 'bot:respond'}}\n"
    )
    test = {"path": "warm.greenroom.yaml", "text": "agent: weather\ncases: q.xlsx\nsteps: [send_user_message: '{{q}}']"}
    (project / test["path"]).write_text(test["text"])
    (project / "q.xlsx").write_bytes(workbook(["q"], ["Hello"]))
    cli("secret", "set", "weather/auth-token", input="stored-token")
    cli("secret", "set", "local/auth-token", input="stays-behind")
    laptop = start_server()
    laptop.add_agent("saved", url=agent.url, protocol="openai", headers={"X-Api-Key": "stored-header"})
    chat = laptop.conversation("weather")
    file = laptop.call(
        "POST", f"/conversations/{chat}/attachments?wait=true", files={"file": ("notes.txt", b"umbrella")}
    )
    turn = laptop.say(chat, f"How is it? {prose(20_000)}")
    laptop.say(chat, " stored-token" * 300)
    run = laptop.post("/test-runs?wait=true", {})
    env = {**postgres_env(postgres_url), "GREENROOM_ALLOW_HOSTS": "127.0.0.1"}
    token = cli("user", "add", "me", "--team", "acme", env=env).stdout.splitlines()[-1]

    with closing(Database(tmp_path / "home" / "greenroom.db")) as database, database.writing() as connection:
        assert search_index.catch_up(connection, "9999")  # the laptop's place in its index means nothing elsewhere

    first = cli("copy", "--team", "acme", "--user", "me", env=env)
    laptop.say(laptop.conversation("saved"), "Later")
    second = cli("copy", "--team", "acme", "--user", "me", env=env)

    assert first.stdout == "Copied to acme: conversations 1, files 1, agents 2, secrets 1, tests 1, reports 1\n"
    assert 'The agent "local" is left out.' in first.stderr
    assert second.stdout == "Copied to acme: conversations 1, files 0, agents 0, secrets 0, tests 0, reports 0\n"
    server = signed_in(start_server(env={**env, "GREENROOM_HOME": str(tmp_path / "server")}), token)
    for path in (f"/turns/{turn['id']}", f"/turns/{turn['id']}/wire", f"/attachments/{file['id']}/content"):
        assert server.api.get(path).content == laptop.api.get(path).content
    assert server.get(f"/test-runs/{run['id']}") == run
    assert server.post("/tests/table/preview", test)["rows"] == [["Hello"]]
    assert [each["id"] for each in server.get("/conversations", q="umbrel")["items"]] == [chat]
    assert len(server.get("/conversations", q="zurich")["items"]) == 2
    assert server.say(chat, "And now?")["status"] == "completed"
    assert agent.posts[-1].body.count(b"stored-token") == 300
    assert agent.posts[-1].headers["authorization"] == "Bearer stored-token"
    server.say(server.conversation("saved"), "And you?")
    assert agent.posts[-1].headers["x-api-key"] == "stored-header"
