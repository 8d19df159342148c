"""Masking never changes what an agent is sent."""

import json
import sqlite3
from contextlib import closing

from tests.support.fake_agent import END, HANG, Play, delta, says, whole
from tests.support.processes import eventually
from tests.support.teams import signed_in
from tests.support.uploads import attach

TENANT, MASK = "acme-europe-7", "[redacted:X_TENANT_KEY]"
HEADERS = {"X-Tenant-Key": TENANT}


def echo(seen):
    return says(f"Heard {seen.json['messages'][-1]['content']}.")


def heard(agent):
    return [message["content"] for message in agent.posts[-1].json["messages"]]


def stored_bytes(tmp_path):
    return b"".join(path.read_bytes() for path in (tmp_path / "home").rglob("*") if path.is_file())


def query(tmp_path, statement):
    with closing(sqlite3.connect(tmp_path / "home" / "greenroom.db", isolation_level=None)) as database:
        return database.execute(statement).fetchall()


def chat_with(server, agent, **fields):
    url = agent.url.replace("127.0.0.1", "localhost")
    agent_id = server.add_agent(url=url, protocol="openai", headers=HEADERS, **fields)
    return agent_id, server.conversation(agent_id)


def test_history_is_real_after_a_restart_and_a_removed_secret_stays_masked(
    start_server, any_database, fake_agent, tmp_path
):
    server, agent = start_server(env=any_database), fake_agent(echo)
    agent_id, chat = chat_with(server, agent)
    first = server.say(chat, f"Orders of {TENANT}, not {MASK}")
    server.call("PATCH", f"/agents/{agent_id}", {"headers": {}})
    server.stop()
    server = start_server(env=any_database)

    second = server.say(chat, f"And {MASK}?")

    assert first["text"] == f"Heard Orders of {MASK}, not {MASK}."
    assert heard(agent) == [f"Orders of {TENANT}, not {MASK}", f"Heard Orders of {TENANT}, not {MASK}.", f"And {MASK}?"]
    shown = json.dumps([second, server.get(f"/turns/{second['id']}/wire")])
    assert TENANT.encode() not in shown.encode() + stored_bytes(tmp_path)


def test_a_call_is_mocked_by_its_real_arguments_and_goes_back_as_it_came(server, fake_agent):
    arguments = json.dumps({"tenant": TENANT})
    call = {"index": 0, "id": "c1", "function": {"name": "orders", "arguments": arguments}}
    asks = Play([delta(tool_calls=[call]), END])
    agent = fake_agent(lambda seen: asks if len(seen.json["messages"]) == 1 else says("Done."))
    _, chat = chat_with(server, agent)

    server.say(chat, "Go", mocks={"orders": [{"when": {"tenant": TENANT}, "result": f"3 for {TENANT}"}]})
    server.say(chat, "Thanks")
    copied = server.say(chat, "Go", parent_id=None, mocks={"orders": [{"when": {"tenant": MASK}, "result": "None"}]})

    for post in agent.posts[1:3]:
        _, asked, answered = post.json["messages"][:3]
        assert (asked["tool_calls"][0]["function"]["arguments"], answered["content"]) == (arguments, f"3 for {TENANT}")
    assert (len(agent.posts), copied["text"]) == (5, "Done.")


def test_a_rerun_and_an_edit_fetch_only_the_secrets_of_their_own_message(server, fake_agent):
    agent = fake_agent(echo)
    _, chat = chat_with(server, agent, params={"token": "other-secret-9"})
    first = server.say(chat, f"Orders of {TENANT}")
    plain = server.say(chat, "Hello")

    sent = []
    for text, source in (
        (first["input"]["text"], first),
        (f"Now refunds of {MASK} and [redacted:TOKEN]", first),
        (f"Hello {MASK}", plain),
    ):
        server.say(chat, text, parent_id=None, based_on=source["id"])
        sent += heard(agent)

    assert sent == [f"Orders of {TENANT}", f"Now refunds of {TENANT} and [redacted:TOKEN]", f"Hello {MASK}"]


def test_a_turn_whose_server_died_is_continued_with_real_values(start_server, fake_agent, tmp_path):
    agent = fake_agent(lambda seen: says(f"You are {TENANT}. ", HANG) if len(agent.posts) == 1 else echo(seen))
    server = start_server()
    _, chat = chat_with(server, agent)
    turn = server.say(chat, "Who am I?", wait=False)
    eventually(lambda: any(MASK in row[0] for row in query(tmp_path, "SELECT events FROM turn_events")))
    server.kill()
    server = start_server()
    eventually(lambda: server.get(f"/turns/{turn['id']}")["status"] == "failed")

    server.say(chat, "Go on")

    assert heard(agent)[1].strip() == f"You are {TENANT}."


def test_a_lost_key_is_said_and_nothing_is_sent(start_server, fake_agent, project):
    agent = fake_agent(echo)
    (project / "greenroom.yaml").write_text(
        f"agents:\n  bot: {{url: '{agent.url}', protocol: openai, headers: {{X-Api-Key: {TENANT}}}}}"
    )
    server = start_server(env={"GREENROOM_SECRET_KEY": "one"})
    first = server.say(chat := server.conversation("bot"), f"Orders of {TENANT}")
    server.stop()
    server = start_server(env={"GREENROOM_SECRET_KEY": "another"})

    rerun = {"text": first["input"]["text"], "parent_id": None, "based_on": first["id"]}
    refused = [server.api.post(f"/conversations/{chat}/turns", json=body) for body in ({"text": "More"}, rerun)]

    assert [(each.status_code, "key has changed" in each.text) for each in refused] == [(422, True)] * 2
    assert len(agent.posts) == 1
    assert server.say(chat, "Anew", parent_id=None)["text"] == "Heard Anew."


def test_a_turn_of_an_earlier_release_goes_on_and_says_that_it_has_only_masks(server, fake_agent, tmp_path):
    agent = fake_agent(echo)
    _, chat = chat_with(server, agent)
    server.say(chat, f"Orders of {TENANT}")
    query(tmp_path, "UPDATE turns SET sealed_originals = NULL, sealed_requests = NULL")

    turn = server.say(chat, "More")

    assert (turn["text"], heard(agent)[0]) == ("Heard More.", f"Orders of {MASK}")
    assert [part["level"] for part in turn["parts"] if "is sent those masks" in part["text"]] == ["warning"]


def test_prompts_titles_and_files_are_stored_without_their_secrets_and_sent_with_them(server, fake_agent, tmp_path):
    agent = fake_agent(echo)
    agent_id, chat = chat_with(server, agent, system_prompt=f"Serve {TENANT}.")
    shown = server.get(f"/agents/{agent_id}")["system_prompt"]
    changes = {"title": f"About {TENANT}", "overrides": {"system_prompt": f"{shown} Never leave {TENANT}."}}
    server.call("PATCH", f"/conversations/{chat}", changes)
    file = attach(server, chat, "notes.txt", f"Café of {TENANT}".encode())
    server.call("PATCH", f"/attachments/{file['id']}", {"text": f"{file['text']}, edited"})

    turn = server.say(chat, f"Read it for {TENANT}")

    assert heard(agent)[0] == f"Serve {TENANT}. Never leave {TENANT}."
    assert f"Café of {TENANT}, edited" in heard(agent)[1]
    assert server.api.get(f"/attachments/{file['id']}/content").text == f"Café of {TENANT}"
    assert TENANT.encode() not in stored_bytes(tmp_path)

    server.call("DELETE", f"/attachments/{file['id']}")
    server.say(chat, "And now?")
    assert heard(agent)[2] == f'Heard Read it for {TENANT}\n\n<document name="notes.txt">[erased]</document>.'
    prompt = prompt_of(server, turn)
    assert "[sealed:X_TENANT_KEY:" in prompt["messages"][0]["content"]

    server.call("PATCH", f"/agents/{agent_id}", {"system_prompt": prompt["system_prompt"]})
    server.say(server.conversation(agent_id), "Saved to the agent")
    assert heard(agent)[0] == f"Serve {TENANT}. Never leave {TENANT}."


def test_a_teams_secret_goes_neither_to_a_reader_nor_to_a_new_address(team_server, office, fake_agent):
    owner, teammate = team_server, signed_in(team_server, office.token("teammate"))
    agent, elsewhere = fake_agent(says("Your key is team-key-4711.")), fake_agent(echo)
    agent_id, chat = chat_with(owner, agent, params={"key": "team-key-4711"})
    first = owner.say(chat, f"Orders of {TENANT}")
    second = owner.say(chat, "More")
    owner.call("PATCH", f"/conversations/{chat}", {"shared": True})
    elsewhere_url = elsewhere.url.replace("127.0.0.1", "localhost")
    theirs = teammate.add_agent("theirs", url=elsewhere_url, protocol="openai")

    def post(who, conversation, **body):
        return who.api.post(f"/conversations/{conversation}/turns?wait=true", json={"text": MASK, **body}).status_code

    assert post(teammate, teammate.conversation(theirs), based_on=first["id"]) == 404
    assert "[sealed:" not in json.dumps(prompt_of(teammate, second))
    owners = {"messages": prompt_of(owner, second)["messages"]}
    assert post(teammate, teammate.conversation(theirs, overrides=owners)) == 422
    assert post(owner, owner.conversation(theirs, overrides=owners)) == 200
    owner.call("PATCH", f"/agents/{agent_id}", {"url": elsewhere_url})
    assert post(owner, chat) == 422
    assert (len(elsewhere.posts), heard(elsewhere)[:2]) == (1, [f"Orders of {TENANT}", "Your key is [redacted:KEY]."])


def test_a_session_and_a_branch_in_a_new_one_keep_a_secret_that_has_since_changed(server, fake_agent):
    agent = fake_agent(whole({"answer": "Hi", "conversation_id": f"{TENANT}/1"}))
    agent_id = server.add_agent(url=agent.url, protocol="rest", preset="dify", stream=False, headers=HEADERS)
    first = server.say(chat := server.conversation(agent_id), f"I am {TENANT}")
    server.call("PATCH", f"/agents/{agent_id}", {"headers": {"X-Tenant-Key": "acme-asia-8"}})

    turn = server.say(chat, "More")

    assert (agent.posts[-1].json["conversation_id"], TENANT in json.dumps(turn)) == (f"{TENANT}/1", False)
    branch = server.say(chat, "Instead", parent_id=first["id"])
    assert [post.json["query"] for post in agent.posts[-2:]] == [f"I am {TENANT}", "Instead"]
    assert TENANT not in json.dumps([branch, server.get(f"/turns/{branch['id']}/wire")])


def prompt_of(caller, turn):
    step = next(step for step in caller.get(f"/turns/{turn['id']}")["steps"] if step["kind"] == "model")
    return caller.post("/prompts", {"request": step["request"], "turn_id": turn["id"], "step_id": step["id"]})


def test_a_secret_in_a_message_with_a_file_is_sent_again(shared_server, fake_agent):
    agent = fake_agent(says("Noted."))
    _, chat = chat_with(shared_server, agent)
    attach(shared_server, chat, "notes.txt", b"heron")
    first = shared_server.say(chat, f"Orders of {TENANT}")

    shared_server.say(chat, "More")

    assert (first["input"]["text"], heard(agent)[0].partition("\n")[0]) == (f"Orders of {MASK}", f"Orders of {TENANT}")
