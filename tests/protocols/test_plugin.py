import subprocess
import sys

from tests.support.fake_agent import Play, whole
from tests.support.real_agents import EXAMPLES


def test_an_installed_protocol_is_detected_and_used(cli, fake_agent, project, tmp_path):
    site = tmp_path / "site"
    install = ["uv", "pip", "install", "--quiet", "--python", sys.executable, "--target", site]
    subprocess.run([*install, EXAMPLES.parent / "protocol_plugin"], check=True)
    agent = fake_agent(Play(["think Hm.\ntext Hello\n", "end\n"]), get={"/": whole({"speaks": "lines"})})
    (project / "greenroom.yaml").write_text("limits: {detection_timeout_s: 20}")

    (turn,) = cli.turns(agent.url, "Hi", env={"PYTHONPATH": str(site)})

    assert (turn["protocol"], turn["reasoning"], turn["text"]) == ("lines", "Hm.", "Hello")
    assert agent.posts[0].json == {"say": ["Hi"]}
