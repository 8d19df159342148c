import pytest

from greenroom.core.errors import InputError
from greenroom.core.scope import LOCAL, Scope
from greenroom.core.secrets.redaction import Redactor
from greenroom.workspace.agents.entries import project_entries
from greenroom.workspace.agents.local_target import local_target
from greenroom.workspace.agents.resolution import resolve
from greenroom.workspace.providers import find_provider
from greenroom.workspace.workspace import Workspace

CONFIG = """
agents:
  shop:
    url: ${SHOP_URL}
    headers: {Authorization: "Bearer ${SHOP_TOKEN}", X-City: "${CITY}"}
    secret: [env.CUSTOMER]
    secret_values: {ACCOUNT: "${SET_ONLY_ELSEWHERE}"}
    plain: [env.DEMO_KEY]
"""
DOTENV = """
GATEWAY=http://127.0.0.1:1
export SHOP_URL=${GATEWAY}/v1  # a comment
SHOP_TOKEN='red tulips'
CITY=Marseille
CUSTOMER=Ada Ltd
DEMO_KEY=for-everyone
OPENAI_API_KEY=from-the-file
"""


@pytest.fixture
def workspace(project):
    (project / "greenroom.yaml").write_text(CONFIG)
    (project / ".env").write_text(DOTENV)
    return Workspace(project)


def test_variables_come_from_dotenv_under_the_real_ones_and_follow_its_edits(workspace, project, monkeypatch):
    first = local_target(workspace, "shop").agent
    monkeypatch.setenv("GATEWAY", "http://127.0.0.1:2")
    (project / ".env").write_text(DOTENV.replace("red", "blue"))
    second = local_target(workspace, "shop").agent
    (project / ".env").unlink()

    assert (first.url, first.headers["Authorization"]) == ("http://127.0.0.1:1/v1", "Bearer red tulips")
    assert (second.url, second.headers["Authorization"]) == ("http://127.0.0.1:2/v1", "Bearer blue tulips")
    with pytest.raises(InputError, match="SHOP_URL"):
        local_target(workspace, "shop")


def test_a_variable_is_masked_by_its_name_or_mark_and_not_for_being_there(workspace, project):
    (project / ".env.local").write_text("MAIL_PASSWORD=only-local")
    (project / ".env.example").write_text("MAIL_PASSWORD=fill-me-in")
    (project / ".dev.vars").write_text("WORKER_PASSWORD=of-a-worker")
    (project / "backend").mkdir()
    (project / "backend" / ".env").write_text("DB_PASSWORD=one-down")

    masked = Redactor.for_target(local_target(workspace, "shop")).text(
        "red tulips, Ada Ltd, only-local; of-a-worker, one-down; Marseille, for-everyone, fill-me-in"
    )

    assert masked.split("; ") == [
        "[redacted:SHOP_TOKEN], [redacted:CUSTOMER], [redacted:MAIL_PASSWORD]",
        "[redacted:WORKER_PASSWORD], [redacted:DB_PASSWORD]",
        "Marseille, for-everyone, fill-me-in",
    ]


def test_a_team_reads_none_of_the_operators_variables(workspace):
    team = Scope(team_id="acme", user_id="ada", role="member")
    (entry,) = project_entries(workspace)

    target = resolve(workspace, team, entry, lambda _: None, {"url": "http://127.0.0.1:1"})

    assert (target.agent.headers["X-City"], target.secrets) == ("${CITY}", {})
    assert find_provider("openai", workspace, team, lambda _: None).key is None
    assert find_provider("openai", workspace, LOCAL, lambda _: None).key == "from-the-file"
