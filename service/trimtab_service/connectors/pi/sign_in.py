"""The ways to sign in to PI Web API."""

import base64
from collections.abc import Generator

import httpx

from trimtab_service.connectors.errors import ConnectorError, require_extra
from trimtab_service.connectors.secrets import Secret, concealed
from trimtab_service.connectors.settings import PiSettings

_Flow = Generator[httpx.Request, httpx.Response, None]


def sign_in(settings: PiSettings) -> httpx.Auth | None:
    if settings.kerberos:
        require_extra("spnego", "kerberos")
        return _Kerberos()
    if settings.token:
        return _Bearer(settings.token)
    if settings.user is None or settings.password is None:
        return None
    password = settings.password.read()
    concealed(base64.b64encode(f"{settings.user}:{password}".encode()).decode())
    if settings.token_url:
        return _ClientCredentials(settings.token_url, settings.user, password)
    return httpx.BasicAuth(settings.user, password)


class _Bearer(httpx.Auth):
    def __init__(self, token: Secret) -> None:
        self._token = token

    def auth_flow(self, request: httpx.Request) -> _Flow:
        request.headers["Authorization"] = f"Bearer {self._token.read()}"
        yield request


class _ClientCredentials(httpx.Auth):
    """Gets a token, and a new one when that has expired."""

    requires_response_body = True

    def __init__(self, url: str, client: str, secret: str) -> None:
        self._url, self._token = url, ""
        self._form = {
            "grant_type": "client_credentials",
            "scope": "system",
            "client_id": client,
            "client_secret": secret,
        }

    def auth_flow(self, request: httpx.Request) -> _Flow:
        if self._token:
            request.headers["Authorization"] = f"Bearer {self._token}"
            if (yield request).status_code != 401:
                return
        reply = yield httpx.Request("POST", self._url, data=self._form, extensions=request.extensions)
        if not reply.is_success:
            raise ConnectorError(f"{self._url} gave no token ({reply.status_code}). Check `user` and `password`.")
        self._token = concealed(reply.json()["access_token"])
        request.headers["Authorization"] = f"Bearer {self._token}"
        yield request


class _Kerberos(httpx.Auth):
    """As the account that runs the connector."""

    def auth_flow(self, request: httpx.Request) -> _Flow:
        import spnego

        try:
            ticket = spnego.client(hostname=request.url.host, service="HTTP", protocol="kerberos").step()
        except (spnego.exceptions.SpnegoError, ImportError) as error:
            raise ConnectorError(
                f"Kerberos gave no ticket for HTTP/{request.url.host}: {error} On Linux, it needs "
                "pip install 'trimtab[kerberos]', and a keytab in KRB5_CLIENT_KTNAME."
            ) from None
        request.headers["Authorization"] = f"Negotiate {base64.b64encode(ticket or b'').decode()}"
        yield request
