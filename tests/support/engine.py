"""Conversations through the real engine, in the test's own process."""

import pytest

from greenroom.core.agent import Agent, Target
from greenroom.core.turn.wire import Exchange, fold_wire
from greenroom.engine.conversation import Conversation
from greenroom.engine.plan import NewMessage, plan_turn
from greenroom.engine.run import TurnRun
from greenroom.engine.services import Services
from greenroom.net.direct import DirectNetwork
from greenroom.workspace.linked_agents import LinkedAgents
from greenroom.workspace.workspace import Workspace


class Chat(Conversation):
    """Also keeps the events and the wire log of its latest turn."""

    events = ()
    _wire = ()

    def start(self, text="", **fields):
        """A run to `finish` or to `stop`."""
        self.events, self._wire = [], []
        return self.prepare(NewMessage(text=text, **fields), self.events.append, self._wire.append)

    async def say(self, text="", **fields):
        return await self.finish(self.start(text, **fields))

    async def branch(self, parent, text):
        plan = plan_turn(self.target, self.id, NewMessage(text=text), self.turns, parent and parent.id, self.documents)
        return await self.finish(TurnRun(plan, self._services))

    @property
    def wire(self):
        return [Exchange.model_validate(each) for each in fold_wire(self._wire)]


@pytest.fixture
async def network():
    direct = DirectNetwork()
    yield direct
    await direct.close()


@pytest.fixture
async def chat(network, project):
    """`chat(url, **agent_settings)` starts a conversation."""
    linked = LinkedAgents(Workspace(project), lambda: network)

    def start(url=None, **settings):
        return Chat(
            Target("bot", Agent(url=url, **settings), folder=str(project)), Services(network, started=linked.started)
        )

    yield start
    await linked.close()
