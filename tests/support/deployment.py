"""nginx on loopback, in front of a team server."""

import re
import shutil
from pathlib import Path

import httpx
import pytest

from tests.support.isolation import unavailable
from tests.support.processes import eventually

DEPLOY = Path(__file__).parents[2] / "deploy"


def _wait_until_it_answers(started, url):
    def answers():
        assert started.process.poll() is None, started.output
        try:
            return httpx.get(url, trust_env=False, verify=False).is_success
        except httpx.TransportError:
            return False

    eventually(answers, 150)


@pytest.fixture
def nginx(background, tmp_path):
    """`nginx(port, servers)` runs the documented configuration, with these servers under /greenroom/."""
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin") or unavailable("nginx is not installed.")

    def start(port, servers):
        site = (DEPLOY / "nginx.conf").read_text(encoding="utf-8")
        site = site.replace("listen 8080;", f"listen 127.0.0.1:{port};")
        site = re.sub(r"server greenroom:3000;", "".join(f"server 127.0.0.1:{each.port};" for each in servers), site)
        folders = "".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (folder := tmp_path / "nginx").mkdir()
        (folder / "nginx.conf").write_text(
            f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {folders} {site} }}"
        )
        process = background("-p", folder, "-c", "nginx.conf", "-e", "stderr", program=[program])
        _wait_until_it_answers(process, f"http://127.0.0.1:{port}/greenroom/api/v1/ready")

    return start
