"""From stored turns, which hold masks, back to what an agent must be sent. Only for a conversation's owner."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import Connection

from greenroom.core import addresses
from greenroom.core.agent import Agent, Target
from greenroom.core.errors import InputError, NotFoundError
from greenroom.core.scope import Scope
from greenroom.core.secrets import credentials, originals
from greenroom.core.secrets.redaction import MASK, Redactor, mask
from greenroom.core.turn import Turn
from greenroom.core.values import Json
from greenroom.engine.plan import NewMessage, Plan, branch
from greenroom.store.chat import originals as stored
from greenroom.store.chat import turns
from greenroom.store.chat.originals import Kept, Unsealed
from greenroom.store.vault import Vault
from greenroom.workspace import sealed_state

_NO_SECRETS = {"sealed_originals": stored.NOTHING, "sealed_requests": stored.NOTHING}
_ONLY_MASKS = (
    "Earlier turns were imported, or stored by an earlier release, with their secrets masked. "
    "The agent is sent those masks. To send the real values, start a new conversation."
)


class History(NamedTuple):
    #: All of the conversation's. Those of the branch, and the new turn's siblings, have real values.
    turns: Sequence[Turn]
    secrets: dict[str, str]
    warnings: Sequence[str]


def sealed(vault: Vault, target: Target, masked: Turn, real: Turn, redactor: Redactor) -> dict[str, Unsealed]:
    """The columns to store with a turn."""
    if masked is real:
        return _NO_SECRETS
    requests = list(originals.between(originals.requests(masked), originals.requests(real), redactor))
    return {
        "sealed_originals": stored.to_seal(vault, Kept(originals.of_turn(masked, real, redactor), _server(target))),
        "sealed_requests": stored.to_seal(vault, Kept(requests)),
    }


def sealed_input(vault: Vault, plan: Plan) -> dict[str, Unsealed]:
    """The same, for a turn that is about to begin."""
    if plan.turn.input == plan.input:
        return _NO_SECRETS
    real = plan.turn.model_copy(update={"input": plan.input})
    return sealed(vault, plan.target, plan.turn, real, Redactor.for_target(plan.target))


def history(
    connection: Connection, vault: Vault, scope: Scope, target: Target, masked: Sequence[Turn], parent_id: str | None
) -> History:
    found = stored.of_conversation(connection, masked[0].conversation_id) if masked else {}
    if not found:
        return History(masked, {}, ())
    path = [turn for turn in branch(masked, parent_id) if turn.id in found]
    kept = {turn.id: stored.unseal(vault, found[turn.id]) for turn in path}
    if not scope.is_local:
        _check_destination(list(kept.values()), target)
    secrets = originals.secrets_in(each for turn in kept.values() for each in turn.originals)
    for sibling in (turn for turn in masked if turn.parent_id == parent_id and turn.id in found):
        with suppress(InputError):  # Its text only tells a retry from a new branch.
            kept[sibling.id] = stored.unseal(vault, found[sibling.id])
    real = [originals.unmasked_turn(turn, kept[turn.id].originals) if turn.id in kept else turn for turn in masked]
    unkept = [turn for turn in path if found[turn.id] is None]
    if unkept and unkept[-1].id == parent_id:
        real = [_restored_by_name(turn, target) if turn.id == parent_id else turn for turn in real]
    return History(real, secrets, [_ONLY_MASKS] if any(map(_masks_said, unkept)) else [])


def message_based_on(
    connection: Connection, vault: Vault, scope: Scope, message: NewMessage, based_on: str | None
) -> tuple[NewMessage, dict[str, str]]:
    """With its secrets, and those secrets. Model mode sends the last of its earlier messages, which has them sealed."""
    message, kept = _based_on(connection, vault, scope, message, based_on)
    opened, secrets = sealed_state.with_its_secrets({"messages": message.text}, vault, scope)
    return message.model_copy(update={"text": opened["messages"]}), kept | secrets


def _based_on(
    connection: Connection, vault: Vault, scope: Scope, message: NewMessage, turn_id: str | None
) -> tuple[NewMessage, dict[str, str]]:
    """The message with the secrets of the one that it was made from, and those secrets."""
    if turn_id is None or not MASK.search(message.model_dump_json()):
        return message, {}
    source = turns.get(connection, scope, turn_id, brief=True, to_change=True).input.model_dump()
    kept = stored.unseal(vault, stored.of_turn(connection, turn_id, "sealed_originals")).originals
    given = message.model_dump(include=set(NewMessage.model_fields))
    for name in ("text", "answers", "mocks"):
        given[name] = originals.carried_over(given[name], source.get(name), originals.under(kept, "input", name))
    return NewMessage.model_validate(given), originals.secrets_in(originals.under(kept, "input"))


def model_request(
    connection: Connection, vault: Vault, scope: Scope, request: Json, turn_id: str, step_id: str | None
) -> Json:
    """A step's request with its secrets sealed for this user, in place of masks. Anyone else keeps the masks."""
    try:
        turn = turns.get(connection, scope, turn_id, to_change=True)
    except NotFoundError:  # a teammate's, or one of a test report
        return request
    path = branch(turns.of_conversation(connection, turn.conversation_id, brief=True), turn_id)
    kept = [stored.unseal(vault, stored.of_turn(connection, each.id, "sealed_originals")) for each in path]
    if step_id in (requests := originals.requests(turn)):
        own = stored.unseal(vault, stored.of_turn(connection, turn_id, "sealed_requests"))
        request, found = requests[step_id], originals.under(own.originals, step_id)
    else:
        meanings = _sole_meanings(path, kept)
        found = [
            each._replace(value=meanings[each.mask]) for each in originals.masks_in(request) if each.mask in meanings
        ]
    # On a team server the request may go anywhere next, so only what the user knows goes with it.
    typed = _typed(kept)
    tokens = [
        each._replace(value=sealed_state.token(str(each.value), MASK.sub(r"\1", each.mask), vault, scope))
        for each in found
        if each.mask and (scope.is_local or str(each.value) in typed)
    ]
    return originals.put_back(request, tokens)


def _sole_meanings(path: Sequence[Turn], kept: Sequence[Kept]) -> dict[str, str]:
    """For a traced call, which was masked elsewhere: each mask that stood for one value, and was never typed."""
    real = [originals.unmasked_turn(turn, found.originals) for turn, found in zip(path, kept, strict=True)]
    meanings = {typed: {typed} for turn in real for typed in _masks_said(turn)}
    for value, name in originals.secrets_in(each for found in kept for each in found.originals).items():
        meanings.setdefault(mask(name), set()).add(value)
    return {key: min(values) for key, values in meanings.items() if len(values) == 1 and key not in values}


def _masks_said(turn: Turn) -> list[str]:
    return [match[0] for match in MASK.finditer(turn.model_dump_json(include={"input", "parts"}))]


def _server(target: Target) -> str:
    try:
        return f"{target.agent.runner or ''} {addresses.origin(target.agent.url or '')}"
    except ValueError:
        return ""


def _typed(kept: Iterable[Kept]) -> set[str]:
    return {str(each.value) for turn in kept for each in originals.under(turn.originals, "input")}


def _check_destination(kept: Sequence[Kept], target: Target) -> None:
    """A member cannot read a team's secret that an agent gave back, and must not get it by moving the agent."""
    typed, server = _typed(kept), _server(target)
    for turn in (turn for turn in kept if turn.server != server):
        # A session never goes to another server.
        if any(each.path[0] != "session" and str(each.value) not in typed for each in turn.originals):
            raise InputError(
                "This conversation holds secrets that came from another address, and they go nowhere else. "
                "Change the address or provider back, or start a new conversation."
            )


def _restored_by_name(turn: Turn, target: Target) -> Turn:
    """Where only masks were stored, the session and the state take today's secrets of the same names."""
    # Only the state's own secrets: a mask typed into a state must not fetch a header's.
    of_state = Redactor(credentials.secrets_of(Agent(state=target.agent.state)))
    session = Redactor.for_target(target).restored(turn.session)
    return turn.model_copy(update={"session": session, "state": of_state.restored(turn.state)})
