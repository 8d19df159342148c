"""On a laptop: the launch token, and requests that another site made the browser send."""

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support.processes import TOKEN


def test_no_token_a_foreign_host_and_a_foreign_origin_are_refused(server):
    def status(path="/agents", **headers):
        return httpx.get(f"{server.url}/api/v1{path}", headers=headers, trust_env=False).status_code

    signed = {"Authorization": f"Bearer {TOKEN}"}
    assert (status(), status(Authorization="Bearer wrong"), status("/health"), status(**signed)) == (401, 401, 200, 200)
    assert status(**signed, Host=f"rebound.example:{server.port}") == 403
    assert [status(**signed, Origin=origin) for origin in ("https://other.example", "http://127.0.0.1:1", "null")] == [
        403
    ] * 3
    assert status(**signed, Origin=server.url) == 200
    for headers, refusal in (({}, 401), ({**signed, "Origin": "https://other.example"}, 403)):
        with pytest.raises(InvalidStatus, match=str(refusal)):
            connect(f"ws://127.0.0.1:{server.port}/api/v1/live", additional_headers=headers)


def test_the_opened_token_becomes_a_cookie_named_after_the_port_and_leaves_the_address(server):
    with httpx.Client(base_url=server.url, trust_env=False) as browser:
        browser.get("/?token=wrong")
        assert browser.get("/api/v1/me").status_code == 401

        opened = browser.get(f"/playground?chat=abc&token={TOKEN}")

        assert opened.headers["location"] == "./playground?chat=abc"
        assert opened.headers["set-cookie"].startswith(f"greenroom_{server.port}=")
        assert "HttpOnly" in opened.headers["set-cookie"]
        assert browser.get("/api/v1/me").status_code == 200


def test_a_taken_port_moves_to_the_next_free_one(start_server):
    first = start_server()

    second = start_server("--port", first.port)

    assert f"Port {first.port} in use, using {second.port} instead." in second.output


def test_http_cannot_name_a_program_or_nest_without_end(server):
    programs = [
        {"python": "os:getcwd"},
        {"url": "localhost:1", "command": "true"},
        {"model": "m", "mcp": {"s": {"command": "true"}}},
    ]
    for settings in programs:
        refused = server.api.post("/agents", json={"name": "bot", **settings})
        assert (refused.status_code, "only in greenroom.yaml" in refused.text) == (422, True)

    deep = server.api.post("/agents", content="[" * 100_000, headers={"Content-Type": "application/json"})

    assert (deep.status_code, "limits.nesting_depth" in deep.text) == (422, True)
