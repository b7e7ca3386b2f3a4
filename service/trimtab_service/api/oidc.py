"""Signing people in by OpenID Connect: the authorization code flow with PKCE, and the checks of a provider's tokens."""

import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import httpx
from authlib.common.errors import AuthlibBaseError
from authlib.deprecate import AuthlibDeprecationWarning
from joserfc import jwt
from joserfc.errors import ExpiredTokenError, InvalidKeyIdError, JoseError
from joserfc.jwk import KeySet

from trimtab_service.api.sign_in_attempt import Attempt
from trimtab_service.core.admin.keys import RefusedError
from trimtab_service.core.errors import UnavailableError
from trimtab_service.roles import Role, combined
from trimtab_service.settings import Settings

# It would print its advice on httpx among the log's lines of JSON.
with warnings.catch_warnings(action="ignore", category=AuthlibDeprecationWarning):
    from authlib.integrations.httpx_client import OAuth2Client

# With a shared secret's algorithm, the provider's public key would sign tokens too.
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512"]
_LEEWAY_SECONDS, _TIMEOUT_SECONDS = 30, 10
_FRESH_SECONDS, _LEAST_FRESH_SECONDS = 3600, 10
"""How long the provider's keys are kept, and how soon a token with an unknown one has them fetched again."""
_LONGEST_NAME = 100


class Person(NamedTuple):
    name: str
    role: Role


class _Published(NamedTuple):
    metadata: dict[str, Any]
    keys: KeySet
    fetched_at: float


class Provider:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._lock = settings, threading.Lock()
        self._published: _Published | None = None

    def sign_in_url(self, attempt: Attempt, back_to: str) -> str:
        with self._client(back_to) as client:
            url, _ = client.create_authorization_url(
                self._known().metadata["authorization_endpoint"],
                state=attempt.state,
                nonce=attempt.nonce,
                code_verifier=attempt.verifier,
            )
        return str(url)

    def signed_in(self, attempt: Attempt, back_to: str, code: str) -> Person:
        metadata = self._known().metadata
        with _reaching_it(), self._client(back_to) as client:
            try:
                tokens = client.fetch_token(metadata["token_endpoint"], code=code, code_verifier=attempt.verifier)
            except AuthlibBaseError as error:
                raise RefusedError("provider", f"The provider refused the sign-in: {error.error}.") from None
            claims = self._verified(tokens.get("id_token", ""), attempt.nonce)
            if self._settings.oidc_groups_claim not in claims and "userinfo_endpoint" in metadata:
                more = client.get(metadata["userinfo_endpoint"]).raise_for_status().json()
                claims = more | claims if more.get("sub") == claims["sub"] else claims
        return self._person(claims)

    def bearer_of(self, token: str) -> Person:
        return self._person(self._verified(token, None))

    def _client(self, back_to: str) -> OAuth2Client:
        settings = self._settings
        return OAuth2Client(
            settings.oidc_client_id,
            settings.oidc_client_secret.get_secret_value() if settings.oidc_client_secret else None,
            scope=settings.oidc_scopes,
            redirect_uri=back_to,
            code_challenge_method="S256",
            timeout=_TIMEOUT_SECONDS,
        )

    def _known(self, fresh_seconds: float = _FRESH_SECONDS) -> _Published:
        with self._lock, _reaching_it():
            if self._published is None or time.monotonic() - self._published.fetched_at > fresh_seconds:
                address = f"{self._settings.oidc_issuer or ''}".removesuffix("/") + "/.well-known/openid-configuration"
                metadata = httpx.get(address, timeout=_TIMEOUT_SECONDS).raise_for_status().json()
                keys = httpx.get(metadata["jwks_uri"], timeout=_TIMEOUT_SECONDS).raise_for_status().json()
                self._published = _Published(metadata, KeySet.import_key_set(keys), time.monotonic())
            return self._published

    def _verified(self, token: str, nonce: str | None) -> dict[str, Any]:
        known = self._known()
        wanted: dict[str, Any] = {
            "iss": {"essential": True, "value": known.metadata["issuer"]},
            "aud": {"essential": True, "value": self._settings.oidc_client_id},
            "sub": {"essential": True},
            "exp": {"essential": True},
            **({"nonce": {"essential": True, "value": nonce}} if nonce else {}),
        }
        try:
            try:
                claims = jwt.decode(token, known.keys, _ALGORITHMS).claims
            except InvalidKeyIdError:
                claims = jwt.decode(token, self._known(_LEAST_FRESH_SECONDS).keys, _ALGORITHMS).claims
            jwt.JWTClaimsRegistry(leeway=_LEEWAY_SECONDS, **wanted).validate(claims)
        except ExpiredTokenError:
            raise RefusedError("expired", "That token has expired. Sign in again.") from None
        except (JoseError, ValueError):
            raise RefusedError(
                "invalid_token", "That token is not one that the provider made for this service."
            ) from None
        return claims

    def _person(self, claims: dict[str, Any]) -> Person:
        settings = self._settings
        # People can often change their display name, so it never stands alone.
        account = str(claims.get("preferred_username") or claims.get("email") or claims["sub"])
        name = f"{claims['name']} <{account}>" if claims.get("name") else account
        name = "".join(filter(str.isprintable, name if len(name) <= _LONGEST_NAME else account[:_LONGEST_NAME]))
        groups = claims.get(settings.oidc_groups_claim) or []
        theirs = [
            role
            for group, role in settings.roles_of_groups
            if group in ([groups] if isinstance(groups, str) else groups)
        ]
        if not theirs:
            raise RefusedError("no_role", f"{name} is in no group that may use this service. Ask whoever runs it.")
        return Person(name, combined(theirs))


@contextmanager
def _reaching_it() -> Iterator[None]:
    try:
        yield
    except (httpx.HTTPError, ValueError, KeyError) as error:
        cause = f"{type(error).__name__}: {str(error)[:200]}"
        raise UnavailableError(
            f"The sign-in provider does not answer as it should ({cause}). Keys still work."
        ) from None
