"""What the engine is handed on this server."""

from greenroom.core.agent import Target
from greenroom.core.scope import Scope
from greenroom.engine.services import Services
from greenroom.server.context import Context
from greenroom.server.networks import Networks


def services_for(context: Context, scope: Scope, target: Target) -> Services:
    return Services(network=context.service(Networks).reaching(scope, target.agent))
