"""Which user an account of the identity provider signs in as.

An account whose name the provider vouches for is bound to the user of that name, and opens all of their teams. Any
account can be linked by a user who is signed in, and then opens that one team, as the token that let them in did.
"""

from sqlalchemy import Connection, select, update

from greenroom.core.errors import ConflictError, InputError
from greenroom.core.scope import Scope
from greenroom.store.accounts import invitations
from greenroom.store.accounts.tokens import Source, add, digest
from greenroom.store.tables.teams import memberships, tokens, users

_IN_A_TEAM = select(users.c.id, users.c.subject).join(memberships).limit(1)
_LINK_IT = "Sign in below with your token, or with an invitation from an admin of your team. Then link single sign-on."


def sign_in(connection: Connection, subject: str, name: str | None) -> tuple[str, list[Source]]:
    """The user, and what their session rests on. The name counts only until the user is bound to a subject."""
    user_id, sources = _known(connection, subject)
    named = connection.execute(_IN_A_TEAM.where(users.c.lower_name == name.lower())).first() if name else None
    # Someone who left keeps their subject, or their history would pass on with their address.
    is_taken = connection.scalar(select(users.c.id).filter_by(subject=subject)) is not None
    if named and named.subject is None and user_id in (None, named.id) and not is_taken:
        connection.execute(update(users).filter_by(id=named.id).values(subject=subject))
        return named.id, [Source()]
    if user_id:
        return user_id, sources
    if ended := invitations.why_ended(connection, _digest(subject)):
        raise InputError(ended)
    if named:
        raise InputError(f"{name} is not known here by this account of the identity provider. {_LINK_IT}")
    if name:
        raise InputError(f"{name} is in no team on this server. Ask an admin of your team to add you.")
    raise InputError(f"The identity provider gave no verified address for you. {_LINK_IT}")


def link(connection: Connection, scope: Scope, subject: str, label: str) -> None:
    user_id, sources = _known(connection, subject)
    if user_id not in (None, scope.user_id):
        raise ConflictError("That account already signs in as someone else here. Link another account.")
    if scope.team_id not in [source.team_id for source in sources]:
        add(connection, _digest(subject), kind="identity", name=label, user_id=scope.user_id, team_id=scope.team_id)


def _known(connection: Connection, subject: str) -> tuple[str | None, list[Source]]:
    links = connection.execute(select(tokens).filter_by(digest=_digest(subject), kind="identity")).all()
    bound: str | None = connection.scalar(_IN_A_TEAM.where(users.c.subject == subject))
    user_id = bound or (links[0].user_id if links else None)
    linked = [Source(each.team_id, each.id) for each in links if each.user_id == user_id]
    return user_id, [Source(), *linked] if bound else linked


def _digest(subject: str) -> str:
    """A subject is no secret, so the prefix keeps it from working as a token."""
    return f"subject:{digest(subject)}"
