"""Against oidc-provider on loopback."""

import pytest

from tests.support.teams import signed_in


class Site:
    def __init__(self, office, start_server, issuer):
        token = office.token("admin", role="admin")
        self.admin, self.issuer = signed_in(start_server(env=issuer.env), token), issuer
        issuer.register_greenroom(self.admin.url)

    def browser(self, token=None):
        browser = signed_in(self.admin, None)
        if token:
            browser.call("POST", "/sign-in", {"token": token})
        return browser

    def callback(self, browser, subject, destination=""):
        there = browser.api.get("/sign-in/oidc", params={"next": destination}).headers["location"]
        assert "code_challenge_method=S256" in there and "nonce=" in there
        return self.issuer.visit(there, subject)

    def outcome(self, subject, **claims):
        """The teams that open, or else what the sign-in page says."""
        if claims:
            self.issuer.set_user(subject, **claims)
        browser = self.browser()
        landed = browser.api.get(self.callback(browser, subject, "//other.test/")).headers["location"]
        assert landed == f"{browser.url}/"
        me = browser.api.get("/me")
        return [team["name"] for team in me.json()["teams"]] if me.is_success else problem(browser)

    def link_callback(self, browser, subject):
        return self.issuer.visit(browser.post("/me/single-sign-on", {})["url"], subject)

    def invitation_for(self, name):
        (member,) = (each for each in self.admin.get("/team/members")["items"] if each["name"] == name)
        return self.admin.post(f"/team/members/{member['id']}/recovery", {})["token"]


def problem(browser):
    return browser.get("/sign-in")["problem"]


@pytest.fixture
def site(office, start_server, start_issuer):
    return lambda **options: Site(office, start_server, start_issuer(**options))


def test_who_may_sign_in(office, site):
    office.token("Ada@acme.test", "acme", "viewer")
    office.token("ada@acme.test", "globex")
    office.token("unverified@acme.test")
    site = site()
    outcome = site.outcome

    assert "no verified address" in outcome("1", email="unverified@acme.test", email_verified=False, xms_edov=True)
    assert "stranger@acme.test is in no team" in outcome("2", email="stranger@acme.test", email_verified=True)
    assert "did not sign you in" in outcome(None)
    assert outcome("3", email="ada@acme.test", email_verified=True) == ["acme", "globex"]
    assert outcome("3", email="renamed@acme.test", email_verified=True) == ["acme", "globex"]
    assert "not known here by this account" in outcome("4", email="ada@acme.test", email_verified=True)

    one, other = site.browser(), site.browser()
    site.callback(other, "2", "?chat=shared")
    assert other.api.get(site.callback(one, "3")).headers["location"] == f"{other.url}/?chat=shared"
    assert (other.api.get("/me").status_code, "another browser" in problem(other)) == (401, True)
    one.api.get(site.callback(one, "3"))
    assert not one.get("/me")["needs_token"]
    assert site.admin.post("/team/members", {"name": "new@acme.test"})["token"] is None

    # Ada's account has been made anew. What an admin of acme gives her opens acme alone.
    ada = site.browser(site.invitation_for("Ada@acme.test"))
    assert ada.get("/me")["needs_token"]
    ada.api.get(site.link_callback(ada, "4"))
    assert not ada.get("/me")["needs_token"]
    assert (outcome("4"), outcome("3")) == (["acme"], ["acme", "globex"])

    admin = site.browser(site.admin.token)
    admin.api.get(site.link_callback(admin, "4"))
    assert "already signs in as someone else" in problem(admin)

    unfinished = site.link_callback(ada, "5")
    site.browser(site.invitation_for("Ada@acme.test"))
    ada.api.get(unfinished)
    assert "no verified address" in outcome("5")
    assert "an invitation from admin was used to sign in as you" in outcome("4")


def test_an_address_from_entra_id_counts_only_if_its_domain_is_verified(office, site):
    """Entra ID puts the claims in the ID token, and has no email_verified."""
    office.token("ada@acme.test")
    site = site(claims_in_id_token=True)
    site.admin.post("/team/members", {"name": "new@acme.test"})

    for name in ("ada@acme.test", "new@acme.test"):
        assert "no verified address" in site.outcome("other", email=name, preferred_username=name)
        assert "no verified address" in site.outcome("other", email=name, xms_edov=False)
    assert site.outcome("ada", email="ada@acme.test", xms_edov=True) == ["acme"]

    site.issuer.set_user("new", email="new@acme.test")
    newcomer = site.browser(site.invitation_for("new@acme.test"))
    newcomer.api.get(site.link_callback(newcomer, "new"))
    assert site.outcome("new") == ["acme"]
    assert "no verified address" in site.outcome("other", email="new@acme.test")
    assert signed_in(newcomer, f"{site.issuer.url} new").api.get("/me").status_code == 401

    (link,) = newcomer.get("/team/tokens")["items"]
    assert (link["kind"], link["name"]) == ("identity", "new@acme.test")
    site.admin.call("DELETE", f"/team/tokens/{link['id']}")
    assert "no verified address" in site.outcome("new")
