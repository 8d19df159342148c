"""On PostgreSQL, transactions that meet neither deadlock nor bring an erased file back."""

from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import text

from greenroom.store.pieces.texts import lock
from tests.store.earlier import engine_for
from tests.support.fake_agent import HANG, Play, says
from tests.support.large_texts import prose, readable
from tests.support.postgres import postgres_env
from tests.support.processes import eventually
from tests.support.tracing import export, post, span
from tests.support.uploads import attach, conversation_with


def test_writers_that_wait_for_one_conversation(start_server, postgres, postgres_template, fake_agent):
    url = postgres.new_database(postgres_template)
    server, engine = start_server(env=postgres_env(url)), engine_for(url)

    def waiting():
        with engine.connect() as connection:
            here = "datname = current_database() AND wait_event_type = 'Lock'"
            return connection.scalar(text(f"SELECT count(*) FROM pg_stat_activity WHERE {here}"))

    def queued(conversation_id, *requests):
        """Their statuses, when they have had to wait for the conversation in this order."""
        sent = []
        with ThreadPoolExecutor() as clients, engine.begin() as holder:
            lock(holder, conversation_id)
            for request in requests:
                sent.append(clients.submit(request))
                eventually(lambda: waiting() == len(sent))
        return [each.result().status_code for each in sent]

    def deletes(path):
        return lambda: server.api.delete(path)

    def sends(chat, *, wait):
        return lambda: server.api.post(f"/conversations/{chat}/turns?wait={wait}", json={"text": "More"})

    def with_files(*contents, agent=None):
        chat = conversation_with(server, agent or fake_agent(says("Read.")))
        files = [attach(server, chat, "notes.txt", content.encode())["id"] for content in contents]
        server.say(chat, "Read")
        return chat, [f"/attachments/{file}" for file in files]

    # A message must not be planned with a file that is erased before the message is stored.
    agent = fake_agent(says("Read."))
    chat, [file] = with_files("zebrafinch", agent=agent)
    statuses = queued(chat, deletes(file), sends(chat, wait=True))
    assert (statuses, b"zebrafinch" in agent.posts[-1].body + readable(url)) == ([204, 200], False)

    # Nor is a file erased under a turn that began while the erasure waited.
    chat, [file] = with_files("heron", agent=fake_agent(says("Read."), Play([HANG])))
    statuses = queued(chat, sends(chat, wait=False), deletes(file))
    assert statuses == [200, 409]

    # Two copies of one file must not each be spared for the other's sake.
    chat, files = with_files("quokka", "quokka")
    statuses = queued(chat, *map(deletes, files))
    assert (statuses, b"quokka" in readable(url)) == ([204, 204], False)

    chat, [file] = with_files("wombat")
    statuses = queued(chat, deletes(f"/conversations/{chat}"), deletes(file))
    assert statuses == [204, 404]

    # Spans of two turns, in both orders.
    agent_id = server.add_agent(url=fake_agent(says("Hi")).url, protocol="openai")
    turns = [server.say(server.conversation(agent_id), "Hi") for _ in range(2)]
    address = server.get(f"/agents/{agent_id}/tracing")["url"] + "/v1/traces"

    def exports(number, turns):
        spans = [span(turn["trace_id"], number, "late", attributes={"long": prose(9000)}) for turn in turns]
        return lambda: post(address, json=export(*spans))

    statuses = queued(turns[0]["conversation_id"], exports(1, turns), exports(2, turns[::-1]))
    late = [[step["name"] for step in server.get(f"/turns/{turn['id']}")["steps"]].count("late") for turn in turns]
    assert (statuses, late) == ([200, 200], [2, 2])
