"""The chat page, on a server that a module's tests share."""

import os
from itertools import count

import pytest

from tests.support.browser import send
from tests.support.processes import Server

_numbers = count(1)


class ChatPage:
    def __init__(self, page):
        self.page = page
        self.log = page.get_by_role("log")
        self.box = page.get_by_role("textbox", name="Message", exact=True)
        self.turns = self.log.get_by_role("article")
        self.last = self.turns.last

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def say(self, text, ends="completed"):
        """Returns the new turn, once it has that status."""
        number = self.turns.count()
        send(self.page, text)
        return self.turn(number, ends)

    def turn(self, number, status="completed"):
        turn = self.turns.nth(number)
        turn.and_(self.page.locator(f"[data-status={status}]")).wait_for()
        return turn

    @property
    def conversation_id(self):
        return self.page.evaluate("new URLSearchParams(location.search).get('chat')")


@pytest.fixture(scope="module")
def chat_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chat")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("GREENROOM_")]:
            patch.delenv(name)
        server = Server(folder, folder / "server.log", (), {"GREENROOM_HOME": str(folder / "home")})
    try:
        yield server.wait_until_ready()
    finally:
        server.stop()
        server.api.close()


@pytest.fixture
def open_chat(chat_server, open_page):
    """`open_chat(url, **settings)` opens a new chat with that agent, OpenAI-compatible unless it says otherwise.

    Without a url it is the demo. `before` is a script that runs ahead of the page's own.
    """

    def start(url=None, *, server=chat_server, before=None, **settings):
        settings = {"url": url, "protocol": "openai", **settings}
        agent_id = server.add_agent(f"bot-{next(_numbers)}", **settings) if url else "demo"
        page = open_page(server, f"/?agent={agent_id}")
        if before:
            page.add_init_script(before)
            page.goto(f"{server.url}/?agent={agent_id}")
        chat = ChatPage(page)
        chat.box.wait_for()
        return chat

    return start
