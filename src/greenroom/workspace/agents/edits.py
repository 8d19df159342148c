"""Rules for agent settings that arrive over HTTP, where secrets travel only one way."""

from collections.abc import Callable
from dataclasses import dataclass

from greenroom.core import addresses
from greenroom.core.agent import Agent
from greenroom.core.errors import InputError
from greenroom.core.json import jsontext
from greenroom.core.scope import Scope
from greenroom.core.secrets import credentials
from greenroom.core.secrets.redaction import MASK, Redactor
from greenroom.core.validation import validated
from greenroom.core.values import Json, JsonObject
from greenroom.workspace.agent_checks import agent_problem
from greenroom.workspace.agents import masks
from greenroom.workspace.agents.masks import Place


@dataclass(frozen=True)
class Edit:
    agent: Agent
    #: The places of secrets that were left out, because they would have gone to another origin.
    dropped: list[str]


def masked(agent: Agent) -> JsonObject:
    return masks.numbered(Redactor(credentials.secrets_of(agent)).agent(agent))


def changed(scope: Scope, old: Agent, changes: JsonObject, names_stored_secret: Callable[[str], bool]) -> Edit:
    """A mask that comes back means the secret that it stands for, anywhere in its setting, unless that has moved."""
    real, shown = old.model_dump(exclude_defaults=True), masked(old)
    wanted = validated(Agent, {key: value for key, value in {**shown, **changes}.items() if value is not None})
    fields = wanted.model_dump(exclude_defaults=True)
    secrets, dropped, carried = _hidden_by_setting(shown, real), [], {}

    def restored(place: Place, leaf: Json) -> Json:
        if not isinstance(leaf, str):
            return leaf
        source = _source(masks.setting_of(place), shown, fields)
        has_moved = source is not None and _destination(shown, source) != _destination(fields, masks.setting_of(place))
        if has_moved and (masks.has_mask(leaf) or names_stored_secret(leaf)):
            # Leaving out an address or a prompt would lose more than a secret.
            if len(place) == 1 or place[0] == "tap" or (place[0] == "mcp" and place[2] == "url"):
                raise _not_carried(place, "it would go to another address or runner")
            dropped.append(masks.spelled(place))
            return masks.LEFT_OUT
        if not masks.has_mask(leaf):
            return leaf
        known = secrets.get(source or (), {})
        if not known.keys() >= set(MASK.findall(leaf)):
            raise _not_carried(place, "this setting had no secret of that name")
        carried[place] = leaf
        whole = MASK.fullmatch(leaf)
        return known[whole[1]] if whole else MASK.sub(lambda match: jsontext.as_text(known[match[1]]), leaf)

    agent = validated(Agent, masks.mapped(fields, restored))
    new = agent.model_dump(exclude_defaults=True)
    for place in carried:
        # A secret that is put into an address could itself change the host.
        setting = masks.setting_of(place)
        if _destination(new, setting) != _destination(real, _source(setting, shown, fields) or setting):
            raise _not_carried(place, "it would go to another address or runner")
    return Edit(_still_hidden(scope, agent, carried, {place for place, _ in masks.leaves(real)}), dropped)


def moved(old: Agent, new: Agent) -> bool:
    """A stored secret is bound to its agent's origin, and to the runner whose network gives that origin its meaning."""
    return (origin(old.url), old.runner) != (origin(new.url), new.runner)


def origin(url: str | None) -> str | None:
    try:
        return url and addresses.origin(addresses.normalise(MASK.sub("secret", url)))
    except InputError:
        return url


def check_from_http(scope: Scope, agent: Agent, old: Agent | None = None) -> None:
    if _programs(agent) - _programs(old or Agent()):
        raise InputError(
            "A python callable, a command or a stdio server can be named only in greenroom.yaml. "
            "So can options.context and options.interpreter."
        )
    text = jsontext.dumps(agent.model_dump(exclude_defaults=True))
    if not scope.is_local and ("${" in text or agent.protocol == "python"):
        raise InputError(
            "A team server reads no ${...} variables and runs no Python. Store a secret for the agent instead."
        )
    # The old settings hold a mask where the key of their secret is lost, and those are entered again one by one.
    if MASK.search(text) and not (old and MASK.search(old.model_dump_json())):
        raise InputError("The settings hold a masked secret that cannot be carried over. Type the secret again.")
    if problem := agent_problem(agent):
        raise InputError(problem[1])


def _programs(agent: Agent) -> set[str]:
    servers = {server.model_dump_json(exclude={"approve"}) for server in agent.mcp.values() if server.command}
    named = {"python": agent.python, "command": agent.command}
    if agent.python:
        named |= {name: agent.options.get(name) for name in ("context", "interpreter")}
    return servers | {f"{kind} {value}" for kind, value in named.items() if value}


def _hidden_by_setting(shown: JsonObject, real: JsonObject) -> dict[Place, dict[str, Json]]:
    found: dict[Place, dict[str, Json]] = {}
    values = dict(masks.leaves(real))
    for place, leaf in masks.leaves(shown):
        if masks.has_mask(leaf) and place in values:
            found.setdefault(masks.setting_of(place), {}).update(masks.hidden(leaf, values[place]))
    return found


def _source(setting: Place, shown: JsonObject, fields: JsonObject) -> Place | None:
    """The old setting that this one continues. A renamed MCP server is known by its address."""
    if setting[0] != "mcp" or setting[1] in shown.get("mcp", {}):
        return setting
    url = fields["mcp"][setting[1]].get("url")
    gone = [name for name, old in shown.get("mcp", {}).items() if name not in fields["mcp"] and old.get("url") == url]
    return ("mcp", gone[0], *setting[2:]) if len(gone) == 1 else None


def _destination(fields: JsonObject, setting: Place) -> tuple[str | None, str | None]:
    """Where the secrets of this setting are sent."""
    if setting == ("secret_values",):
        return None, None
    if setting[0] == "mcp":
        server = fields["mcp"][setting[1]]
        if setting[2:]:  # Issuers that share an origin may belong to different tenants.
            return server.get("oauth", {}).get("issuer"), fields.get("runner")
        url = server.get("url")
    else:
        url = fields.get("tap", {}).get(setting[1]) if setting[0] == "tap" else fields.get("url")
    return origin(url), fields.get("runner")


def _still_hidden(scope: Scope, agent: Agent, carried: dict[Place, str], old_places: set[Place]) -> Agent:
    """A secret stays one under its new name. Only the machine's own user may uncover one, by marking it as plain."""

    def uncovered() -> list[Place]:
        showing = dict(masks.leaves(masked(agent)))
        return [at for at, leaf in carried.items() if _clear_length(showing.get(at, "")) > _clear_length(leaf)]

    renamed = [place for place in uncovered() if place not in old_places]
    if marks := [".".join(key for key in place if isinstance(key, str)) for place in renamed]:
        agent = agent.with_changes(secret=list(dict.fromkeys([*agent.secret, *marks])))
    if not scope.is_local and (places := uncovered()):
        raise _not_carried(places[0], "it would no longer be hidden")
    return agent


def _clear_length(leaf: Json) -> int:
    return len(MASK.sub("", jsontext.as_text(leaf)))


def _not_carried(place: Place, reason: str) -> InputError:
    return InputError(f"The secret in {masks.spelled(place)} cannot be carried over: {reason}. Type it again.")
