"""Who may ask: keys, and the checks that keep other sites' pages out of a service on the user's own machine."""

import base64
import binascii
import ipaddress
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection

from trimtab_service.core.admin.keys import SESSION, Caller, Keyring, RefusedError
from trimtab_service.core.errors import ForbiddenError
from trimtab_service.core.service import Service
from trimtab_service.settings import Settings

logger = logging.getLogger(__name__)
COOKIE = "trimtab_key"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _hostname(address: str) -> str:
    try:
        return urlsplit(address).hostname or ""
    except ValueError:
        return ""


def _secret(connection: HTTPConnection) -> str | None:
    scheme, _, value = connection.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return value.strip()
    if scheme.lower() == "basic":
        try:
            return base64.b64decode(value).decode("latin-1").partition(":")[2]
        except (binascii.Error, ValueError):
            return None
    return connection.headers.get("x-api-key") or connection.cookies.get(COOKIE)


class Access:
    def __init__(self, service: Service, on_refusal: Callable[[str], None]) -> None:
        settings: Settings = service.settings
        self._keyring, self._on_refusal = Keyring(service), on_refusal
        self.provider = None
        if settings.oidc_issuer:
            # Its libraries take half a second to load.
            from trimtab_service.api.oidc import Provider

            self.provider = Provider(settings)
        self._names = {name.strip().lower() for name in settings.allowed_hosts.split(",")} - {""}
        self._any_name = settings.allow_unauthenticated and not is_loopback(settings.host) and not self._names

    async def identify(self, connection: HTTPConnection, secret: str | None = None, model: str | None = None) -> Caller:
        self._check_origin(connection)
        with self.noting_refusals(connection):
            return await self._identify(connection, secret or _secret(connection) or "", model)

    @contextmanager
    def noting_refusals(self, connection: HTTPConnection) -> Iterator[None]:
        try:
            yield
        except RefusedError as refusal:
            self._on_refusal(refusal.reason)
            address = connection.client.host if connection.client else ""
            logger.warning("A sign-in was refused: %s", refusal, extra={"reason": refusal.reason, "address": address})
            raise

    def forget(self) -> None:
        self._keyring.forget()

    async def _identify(self, connection: HTTPConnection, secret: str, model: str | None) -> Caller:
        # A session may have begun within the last second, and on another replica.
        if self._keyring.stale or (secret.startswith(SESSION) and not self._keyring.knows(secret)):
            await run_in_threadpool(self._keyring.refresh)
        if not self._keyring.in_use:
            self._check_host(connection)
        if self.provider and secret.count(".") == 2 and not self._keyring.knows(secret):
            person = await run_in_threadpool(self.provider.bearer_of, secret)
            return Caller(person.name, person.role, is_person=True)
        caller = self._keyring.identify(secret)
        if model is not None and caller.feeds and not caller.sees(model):
            # The model may have been made on the key's feed within the last second.
            await run_in_threadpool(self._keyring.refresh)
            caller = self._keyring.identify(secret)
        return caller

    def _check_origin(self, connection: HTTPConnection) -> None:
        headers = connection.headers
        if (origin := headers.get("origin")) is None:
            foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
            foreign = foreign and headers.get("sec-fetch-dest") != "document"
        else:
            # A proxy may rewrite Host, so the names that it is reached by count too.
            foreign = origin.partition("://")[2] != headers.get("host") and _hostname(origin) not in self._names
        if foreign:
            raise ForbiddenError(
                "Pages of other sites may not use this service. Behind a proxy, add its name to TRIMTAB_ALLOWED_HOSTS."
            )

    def _check_host(self, connection: HTTPConnection) -> None:
        """Any site can point its own name at 127.0.0.1, and would then be the same origin."""
        name = _hostname(f"//{connection.headers.get('host', 'localhost')}")
        if not (self._any_name or is_loopback(name) or name in self._names):
            raise ForbiddenError(
                f"A service without API keys does not answer to the name {name[:80]!r}. Use localhost, add the name "
                "to TRIMTAB_ALLOWED_HOSTS, or create a key."
            )
