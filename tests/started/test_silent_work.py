"""What the hooks report counts as work, in the server and in commands that have none."""

from concurrent.futures import ThreadPoolExecutor

from tests.support.fake_agent import HANG, Play

BOT = """
import json, os, urllib.request
def respond(message):
    body = json.dumps({"model": "big", "messages": [{"role": "user", "content": message}]}).encode()
    urllib.request.urlopen(os.environ["MODEL_URL"] + "/v1/chat/completions", body).read()
"""


def test_a_model_call_inside_the_agent_gets_the_longer_limit_and_is_named(fake_agent, write, cli, start_server):
    write("bot.py", BOT)
    write(".env", f"MODEL_URL={fake_agent(Play([HANG])).url}")
    write("greenroom.yaml", "agents: {bot: {python: 'bot:respond', limits: {idle_timeout_s: 3, work_timeout_s: 3.1}}}")
    server = start_server()

    with ThreadPoolExecutor() as pool:
        in_server = pool.submit(server.say, server.conversation("bot"), "Hi")
        turns = [*cli.turns("bot", "Hi"), in_server.result()]

    for turn in turns:
        assert 'the call to the model "big" had not ended after 3.1 s' in turn["error"]["message"]
