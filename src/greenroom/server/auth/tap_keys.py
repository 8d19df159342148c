"""The keys in tap addresses."""

import base64
import hmac

from greenroom.server.context import Context
from greenroom.tracing.upstream import KEY_PREFIX

_PROOF_BYTES = 18


def tap_url(context: Context, team_id: str, agent_id: str) -> str:
    return f"{context.launch.outside_url}/tap/{_tap_key(context, f'{team_id} {agent_id}')}"


def key_holder(context: Context, key: str) -> tuple[str, str] | None:
    """The team and the agent whose tap key this is."""
    try:
        holder = base64.urlsafe_b64decode(key.removeprefix(KEY_PREFIX) + "==")[_PROOF_BYTES:].decode()
    except ValueError:
        return None
    team_id, _, agent_id = holder.rpartition(" ")
    return (team_id, agent_id) if hmac.compare_digest(key.encode(), _tap_key(context, holder).encode()) else None


def _tap_key(context: Context, holder: str) -> str:
    """It names its agent and proves that this server made it, so nothing is stored and any replica can check it."""
    proof = context.workspace.vault.derive(f"tap {holder}")[:_PROOF_BYTES]
    return KEY_PREFIX + base64.urlsafe_b64encode(proof + holder.encode()).decode().rstrip("=")
