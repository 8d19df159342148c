"""Against a real OpenID Connect provider on loopback."""

import httpx

from tests.support.teams import signed_in


def test_who_may_sign_in(office, start_server, start_issuer):
    identity_provider = start_issuer()
    admin_token = office.token("admin", role="admin")
    office.token("Ada@acme.test", "acme", "viewer")
    office.token("ada@acme.test", "globex")
    office.token("unverified@acme.test")
    server = start_server(env=identity_provider.env)
    identity_provider.register_greenroom(server.url)

    def visit_provider(browser, subject, destination=""):
        """Gives the address that the provider sends the browser back to."""
        there = browser.get("/sign-in/oidc", params={"next": destination}).headers["location"]
        assert "code_challenge_method=S256" in there and "nonce=" in there
        return identity_provider.visit(there, subject)

    def outcome(subject, **claims):
        identity_provider.set_user(subject or "unused", **claims)
        with httpx.Client(base_url=server.api.base_url, trust_env=False) as browser:
            landed = browser.get(visit_provider(browser, subject, "//other.test/")).headers["location"]
            assert landed == f"{server.url}/"
            me = browser.get("/me")
            return [team["name"] for team in me.json()["teams"]] if me.is_success else problem(browser)

    def problem(browser):
        return browser.get("/sign-in").json()["problem"]

    assert "no verified address" in outcome("1", email="unverified@acme.test", email_verified=False)
    assert "stranger@acme.test is in no team" in outcome("2", email="stranger@acme.test", email_verified=True)
    assert "did not sign you in" in outcome(None)
    assert outcome("3", email="ada@acme.test", email_verified=True) == ["acme", "globex"]
    assert outcome("3", email="renamed@acme.test", email_verified=True) == ["acme", "globex"]
    assert "is in no team" in outcome("4", email="ada@acme.test", email_verified=True), "the address was passed on"

    with (
        httpx.Client(base_url=server.api.base_url, trust_env=False) as one,
        httpx.Client(base_url=server.api.base_url, trust_env=False) as other,
    ):
        visit_provider(other, "2")
        other.get(visit_provider(one, "3"))
        assert (other.get("/me").status_code, "another browser" in problem(other)) == (401, True)

    assert signed_in(server, admin_token).post("/team/members", {"name": "new@acme.test"})["token"] is None
