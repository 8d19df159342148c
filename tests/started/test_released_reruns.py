"""A turn that a release recorded can still be run again."""

import gzip

import pytest

from tests.started import loop_model
from tests.started.loop_agents import source
from tests.support.reruns import rerun
from tests.support.tracing import of_kind
from tests.test_released import RELEASED


@pytest.mark.parametrize("revision", [5, 7])
def test_a_turn_of_a_released_database_is_run_again_from_a_step(
    revision, fake_agent, write, project, start_server, tmp_path
):
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "greenroom.db").write_bytes(
        gzip.decompress((RELEASED / f"database-{revision}.sqlite.gz").read_bytes())
    )
    write("agent.py", source("chat"))
    model = fake_agent(loop_model.play)
    keys = {"GREENROOM_SECRET_KEY": "key-of-the-fixture", "OPENAI_API_KEY": "sk-test"}
    server = start_server("agent:text_only", env={**keys, "OPENAI_BASE_URL": f"{model.url}/v1"})
    [first] = server.get("/conversations/recorded")["turns"]

    again = rerun(server, first, of_kind(first, "tool")[1], error="refused")

    assert (first["text"], again["text"]) == ("Done: shipped; shipped", "Done: shipped; refused")
    assert (len(model.posts), (project / "tools.log").exists()) == (1, False)
