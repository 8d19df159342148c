"""A real OAuth and OpenID Connect server on loopback: the npm package oidc-provider."""

import re
from pathlib import Path

import httpx
import pytest

from tests.support.real_agents import serving

START = Path(__file__).parents[1] / "fixtures" / "oidc_provider" / "start"
#: HTTP Basic must carry these characters form-encoded.
SECRET = "a+b/c=%:~"


class Issuer:
    def __init__(self, control, registration, claims_in_id_token):
        self._control, self.url = control, None
        self.url = self._ask("open", registration=registration, claimsInIdToken=claims_in_id_token)
        #: For a Greenroom that signs people in here, once `register_greenroom` has been called.
        self.env = {
            "GREENROOM_OIDC_ISSUER": self.url,
            "GREENROOM_OIDC_CLIENT_ID": "greenroom",
            "GREENROOM_OIDC_CLIENT_SECRET": SECRET,
        }

    def register(self, client_id, secret, redirect_uri):
        """As the issuer's administrator would."""
        login = {"client_secret": secret} if secret else {"token_endpoint_auth_method": "none"}
        grants = ["authorization_code", "refresh_token"]
        client = {"client_id": client_id, "redirect_uris": [redirect_uri], "grant_types": grants, **login}
        self._ask("client", client=client)

    def register_greenroom(self, url):
        self.register("greenroom", SECRET, f"{url}/api/v1/sign-in/oidc/callback")

    def set_user(self, subject, **claims):
        self._ask("account", sub=subject, claims=claims)

    def grants(self):
        """Each answer of the token endpoint so far, with its `grant_type`."""
        return self._ask("grants")

    def issued(self, kinds=("access_token", "refresh_token")):
        return [grant[kind] for grant in self.grants() for kind in kinds]

    def end_tokens(self, *, refresh=False):
        for token in self.issued(["access_token"]):
            self._ask("forget", model="AccessToken", token=token)
        for token in self.issued(["refresh_token"]) if refresh else []:
            self._ask("forget", model="RefreshToken", token=token)

    def visit(self, address, subject="someone"):
        """Signs in and consents, or without a subject declines. Gives the address that the browser is sent back to."""
        with httpx.Client(base_url=self.url, trust_env=False, verify=False) as browser:
            while address.startswith((f"{self.url}/", "/")):
                page = browser.get(address)
                if not page.is_redirect:
                    prompt = re.search(r'name="prompt" value="(\w+)"', page.text)
                    assert prompt, page.text
                    form = {"prompt": prompt[1], "login": subject}
                    page = browser.post(address, data=form) if subject else browser.get(f"{address}/abort")
                address = page.headers["location"]
        return address

    def close(self):
        self._ask("close")

    def _ask(self, action, **body):
        return self._control.post(f"/{action}", json={"issuer": self.url, **body}).json()


def sign_in_and_consent(page, subject="someone"):
    """On the issuer's own pages."""
    page.get_by_placeholder("Enter any login").fill(subject)
    page.get_by_placeholder("and password").fill("any")
    page.get_by_role("button", name="Sign-in").click()
    page.get_by_role("button", name="Continue", exact=True).click()


@pytest.fixture(scope="session")
def oidc_provider(tmp_path_factory):
    log = tmp_path_factory.mktemp("oidc-provider") / "log"
    with serving(START, "/", log) as url, httpx.Client(base_url=url, trust_env=False, timeout=60) as control:
        yield control


@pytest.fixture
def start_issuer(oidc_provider):
    """`start_issuer(registration=False)` gives one that lets no client register itself."""
    started = []

    def start(registration=True, claims_in_id_token=False):
        started.append(Issuer(oidc_provider, registration, claims_in_id_token))
        return started[-1]

    yield start
    for issuer in started:
        issuer.close()
