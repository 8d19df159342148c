"""Sign-in by OpenID Connect: the code flow with PKCE, through Authlib."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth

from greenroom.core.errors import InputError
from greenroom.operations.tasks import log
from greenroom.server.launch import OidcSettings
from greenroom.store.vault import Vault

ATTEMPT_S = 600


@dataclass(frozen=True)
class Attempt:
    #: The page that the user wanted.
    destination: str
    #: The person and team that the account is to be linked to, as `page_owner` writes them. None to sign in.
    links_to: str | None = None


@dataclass(frozen=True)
class Account:
    subject: str
    #: None if the provider does not vouch for one.
    name: str | None
    #: For people to tell accounts apart. It proves nothing.
    label: str


class IdentityProvider:
    """What must survive the visit to the provider travels in a sealed cookie, so any replica can finish a sign-in."""

    def __init__(self, settings: OidcSettings | None, vault: Vault) -> None:
        if settings is None:
            raise InputError("Single sign-on is not set up on this server. Sign in with an API token.")
        self._settings = settings
        self._vault = vault
        # The operator named the provider, so the address policy for users' agents does not apply to it.
        self._client = OAuth().register(
            "provider",
            client_id=self._settings.client_id,
            client_secret=self._settings.client_secret,
            server_metadata_url=f"{self._settings.issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={"scope": "openid email profile", "code_challenge_method": "S256", "timeout": 15},
        )

    async def begin(self, redirect_uri: str, attempt: Attempt, *, asks_who: bool) -> tuple[str, str]:
        """Where to send the browser, and what to keep in its cookie.

        Without `asks_who`, the provider takes the account that is signed in there, and the user cannot choose another.
        """
        with _explained():
            flow = await self._client.create_authorization_url(redirect_uri, **{"prompt": "login"} if asks_who else {})
        url = flow.pop("url")
        flow |= {"redirect_uri": redirect_uri, "attempt": asdict(attempt), "until": time.time() + ATTEMPT_S}
        return url, self._vault.seal(json.dumps(flow))

    def attempt(self, kept: str) -> Attempt:
        return Attempt(**self._flow(kept).get("attempt", {"destination": ""}))

    async def finish(self, query: Mapping[str, str], kept: str) -> Account:
        flow = self._flow(kept)
        if flow.get("until", 0) < time.time() or flow["state"] != query.get("state"):
            raise InputError("This sign-in has expired, or began in another browser. Try again.")
        if "error" in query:
            log.warning("The identity provider refused: %.100r %.500r", query["error"], query.get("error_description"))
            raise InputError("The identity provider did not sign you in. Try again, or ask its administrator.")
        with _explained():
            token = await self._client.fetch_access_token(
                flow["redirect_uri"], code=query.get("code", ""), code_verifier=flow["code_verifier"]
            )
            claims = await self._client.parse_id_token(token, flow["nonce"])
            if claims is None:
                raise ValueError("the reply has no ID token")
            subject = f"{claims['iss']} {claims['sub']}"
        if self._vouched_name(claims) is None:
            # An ID token may leave these claims to the UserInfo endpoint. A known subject signs in without them.
            with suppress(InputError), _explained():
                claims = await self._client.userinfo(token={**token, "userinfo": claims})
        label = claims.get("email") or claims.get("preferred_username") or claims["sub"]
        return Account(subject, self._vouched_name(claims), str(label)[:200])

    def _flow(self, kept: str) -> dict[str, Any]:
        try:
            return dict(json.loads(self._vault.unseal(kept)))
        except (InputError, ValueError, TypeError):
            return {}

    def _vouched_name(self, claims: Mapping[str, Any]) -> str | None:
        name = claims.get(self._settings.claim)
        # Entra ID has no email_verified, and a tenant can give a user any address. Its optional xms_edov says that the
        # domain's owner is verified.
        is_verified = claims.get("email_verified", claims.get("xms_edov")) in (True, "true", "1")
        return name if isinstance(name, str) and (is_verified or self._settings.claim != "email") else None


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (AuthlibBaseError, httpx2.HTTPError, ValueError, KeyError, RuntimeError) as error:
        log.warning("OpenID Connect sign-in failed: %r", error)
        raise InputError(
            "The identity provider could not be reached, or its answer was not valid. "
            "Try again; Greenroom's own log has the cause."
        ) from error
