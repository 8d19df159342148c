"""Who may call each route, and a request that the right caller can make. Every route must be listed here."""

from dataclasses import dataclass, field
from typing import Literal

TEST_PATH = "team-only.greenroom.yaml"
TEST = "name: team-only test\nagent: demo\nsteps:\n  - send_user_message: Hello\n"


@dataclass(frozen=True)
class Rule:
    #: The least role that may call it.
    needs: Literal["nobody", "viewer", "member", "admin"]
    #: Whose thing the request names: no one's, the team's, or one person's.
    names: Literal[None, "team", "owner"] = None
    #: Arguments of the request. `{name}` in them stands for an id, as it does in the path.
    request: dict = field(default_factory=dict)
    #: What the right caller gets, where that is not a success.
    status: int | None = None


def body(**fields):
    return {"json": fields}


def query(**fields):
    return {"params": fields}


# In the order of calling: what destroys comes last.
RULES = {
    "GET /health": Rule("nobody"),
    "GET /ready": Rule("nobody"),
    "GET /sign-in": Rule("nobody"),
    "POST /sign-in": Rule("nobody", request=body(token="wrong"), status=401),
    "POST /sign-out": Rule("nobody"),
    "GET /sign-in/oidc": Rule("nobody", status=303),
    "GET /sign-in/oidc/callback": Rule("nobody", status=303),
    # The server
    "GET /project": Rule("viewer"),
    "GET /protocols": Rule("viewer"),
    "GET /settings": Rule("viewer"),
    "PATCH /settings": Rule("admin", request=body(uploads=False), status=403),
    "GET /ocr": Rule("viewer"),
    "POST /ocr/download": Rule("admin", status=403),
    "GET /agent-process": Rule("viewer"),
    "POST /agent-process/restart": Rule("member", status=404),
    "POST /agent-process/stop": Rule("member", status=404),
    # The team
    "GET /me": Rule("viewer"),
    "PUT /me/team": Rule("viewer", "team", body(team_id="{team_id}")),
    "GET /me/teams": Rule("viewer"),
    "POST /me/single-sign-on": Rule("viewer", status=422),
    "GET /team/members": Rule("viewer"),
    "POST /team/members": Rule("admin", request=body(name="newcomer")),
    "PATCH /team/members/{user_id}": Rule("admin", "team", body(role="viewer")),
    "POST /team/members/{user_id}/recovery": Rule("admin", "team"),
    "GET /team/recoveries": Rule("viewer"),
    "GET /team/tokens": Rule("viewer"),
    "POST /team/tokens": Rule("viewer", request=body(name="another")),
    "GET /team/secrets": Rule("admin"),
    "PUT /team/secrets": Rule("admin", "team", body(agent_id="{agent_id}", value="never-shown-again")),
    "GET /team/credits": Rule("viewer"),
    "GET /team/runners": Rule("viewer"),
    # Agents, models and tools
    "GET /agents": Rule("viewer"),
    "POST /agents": Rule("member", request=body(name="another", url="{url}")),
    "POST /addresses": Rule("member", request=body(url="{url}")),
    "GET /agents/{agent_id}": Rule("viewer", "team"),
    "PATCH /agents/{agent_id}": Rule("member", "team", body(user="someone")),
    "GET /agents/{agent_id}/status": Rule("viewer", "team"),
    "GET /agents/{agent_id}/held-conversations": Rule("viewer", "team"),
    "POST /agents/{agent_id}/held-conversations": Rule("member", "team", body(id="s1"), status=422),
    "GET /agents/{agent_id}/inside": Rule("viewer", "team"),
    "GET /agents/{agent_id}/tracing": Rule("member", "team"),
    "GET /agents/{agent_id}/values": Rule("member", "team"),
    "GET /agents/{agent_id}/models": Rule("viewer", "team"),
    "GET /agents/{agent_id}/tool-authorizations": Rule("viewer", "team"),
    "POST /agents/{agent_id}/mcp-servers/{name}/tools": Rule("member", "team", status=502),
    "GET /agents/{agent_id}/mcp-servers/{name}/issuer": Rule("member", "team", status=502),
    "GET /agents/{agent_id}/mcp-servers/{name}/authorize": Rule("member", "team", status=400),
    "GET /agents/{agent_id}/oauth/{issuer}/callback": Rule("member", "team", status=400),
    "DELETE /agents/{agent_id}/mcp-servers/{name}/authorization": Rule("viewer", "team"),
    "POST /agents/{agent_id}/invoke": Rule("member", "team", body(input="Hello")),
    "POST /playground/chat": Rule("member", "team", body(agent_id="{agent_id}", message="Hello", model_override="m")),
    "GET /providers": Rule("viewer"),
    "PUT /providers/{provider_id}": Rule("member", request=body(url="{url}")),
    "POST /model-calls": Rule("viewer", request=body(request="Hi", response="Hello")),
    "POST /prompts": Rule("viewer", request=body(request={"messages": [{"role": "user", "content": "Hi"}]})),
    "GET /unassigned-calls": Rule("admin"),
    "GET /unassigned-calls/{step_id}": Rule("admin", "team"),
    # Conversations
    "GET /conversations": Rule("viewer", request=query(q="private")),
    "POST /conversations": Rule("member", "team", body(agent_id="{agent_id}")),
    "POST /conversations/import": Rule("member", request=body(), status=422),
    "GET /conversations/{conversation_id}": Rule("viewer", "owner"),
    "PATCH /conversations/{conversation_id}": Rule("member", "owner", body(title="private title")),
    "GET /conversations/{conversation_id}/export": Rule("viewer", "owner"),
    "GET /conversations/{conversation_id}/test-draft": Rule("viewer", "owner"),
    "POST /conversations/{conversation_id}/resume": Rule("member", "owner"),
    "POST /conversations/{conversation_id}/turns": Rule("member", "owner", {**body(text="Hi"), **query(wait=True)}),
    "POST /conversations/{conversation_id}/simulated-message": Rule(
        "member", "owner", body(goal="Hi", simulator="demo")
    ),
    "GET /turns/{turn_id}": Rule("viewer", "owner"),
    "GET /turns/{turn_id}/events": Rule("viewer", "owner"),
    "GET /turns/{turn_id}/wire": Rule("viewer", "owner"),
    "GET /turns/{turn_id}/steps/{step_id}": Rule("viewer", "owner"),
    "GET /turns/{turn_id}/steps": Rule("viewer", "owner", query(q="e")),
    "GET /turns/{turn_id}/steps/{step_id}/call": Rule("viewer", "owner"),
    "GET /turns/{turn_id}/steps/{step_id}/summary": Rule("viewer", "owner"),
    "GET /turns/{turn_id}/outcomes": Rule("viewer", "owner"),
    "GET /turns/{turn_id}/exchanges": Rule("viewer", "owner"),
    "GET /turns/{turn_id}/frames": Rule("viewer", "owner", query(exchange_id="none")),
    "GET /turns/{turn_id}/body": Rule("viewer", "owner", query(exchange_id="none")),
    "POST /turns/{turn_id}/cancel": Rule("member", "owner"),
    "POST /turns/{turn_id}/rerun": Rule("member", "owner", body(step_id="none"), status=422),
    # Files
    "GET /conversations/{conversation_id}/attachments": Rule("viewer", "owner"),
    "POST /conversations/{conversation_id}/attachments": Rule("member", "owner", {"files": {"file": ("a.txt", b"a")}}),
    "GET /attachments/{attachment_id}": Rule("viewer", "owner"),
    "GET /attachments/{attachment_id}/content": Rule("viewer", "owner"),
    "GET /attachments/{attachment_id}/preview": Rule("viewer", "owner"),
    "PATCH /attachments/{attachment_id}": Rule("member", "owner", body(in_context=False)),
    "POST /attachments/{attachment_id}/extract": Rule("member", "owner"),
    "POST /attachments/{attachment_id}/cancel": Rule("member", "owner"),
    # Tests
    "GET /tests": Rule("viewer"),
    "GET /tests/file": Rule("viewer", "team", query(path=TEST_PATH)),
    "PUT /tests/file": Rule("member", request=body(path="new.greenroom.yaml", text=TEST.replace("team-only", "new"))),
    "POST /tests/preview": Rule("viewer", request=body(path="new.greenroom.yaml", text="name: new")),
    "POST /tests/table/preview": Rule("viewer", request=body(path="new.greenroom.yaml", text=TEST)),
    "POST /tests/table/upload": Rule("member", request={"files": {"file": ("q.csv", b"question\nHello\n")}}),
    "PUT /tests/table": Rule(
        "member",
        request=body(
            path="table.greenroom.yaml",
            text=TEST.replace("team-only", "table"),
            table={"columns": ["question"], "rows": [["Hi"]]},
        ),
    ),
    "GET /test-runs": Rule("viewer"),
    "POST /test-runs": Rule("member", "team", body(paths=[TEST_PATH])),
    "GET /test-runs/{run_id}": Rule("viewer", "team"),
    "GET /test-runs/{run_id}/cases/{position}": Rule("viewer", "team"),
    "GET /test-runs/{run_id}/overview": Rule("viewer", "team"),
    "GET /test-runs/{run_id}/grid": Rule("viewer", "team"),
    "POST /test-runs/{run_id}/cases/{position}/conversation": Rule("member", "team"),
    "GET /test-runs/{run_id}/report": Rule("viewer", "team"),
    "POST /test-runs/{run_id}/cancel": Rule("member", "team"),
    # The end
    "DELETE /test-runs/{run_id}": Rule("member", "team"),
    "DELETE /tests/file": Rule("member", "team", query(path=TEST_PATH)),
    "DELETE /attachments/{attachment_id}": Rule("member", "owner"),
    "DELETE /conversations/{conversation_id}": Rule("member", "owner"),
    "DELETE /unassigned-calls": Rule("admin"),
    "DELETE /providers/{provider_id}": Rule("member"),
    "DELETE /team/secrets": Rule("admin", "team", query(name="team-only agent/auth-token")),
    "DELETE /agents/{agent_id}": Rule("member", "team"),
    "DELETE /team/tokens/{token_id}": Rule("viewer", "owner"),
    "DELETE /team/members/{user_id}": Rule("admin", "team"),
}
