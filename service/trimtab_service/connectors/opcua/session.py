"""A session with an OPC UA server. After any failure a new one is made: a resumed one can look well and be deaf."""

import logging
import re
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from asyncua import Client, ua
from asyncua.crypto import security_policies, uacrypto
from asyncua.sync import ThreadLoop

from trimtab.base.errors import TrimtabError
from trimtab_service.connectors.errors import ConnectorError
from trimtab_service.connectors.opcua.certificates import Identity, own_identity, require_pinned
from trimtab_service.connectors.settings import OpcUaSettings

# It logs each failure that is also raised, with a traceback.
logging.getLogger("asyncua").setLevel(logging.CRITICAL + 1)

_Result = TypeVar("_Result")
_TIMEOUT_SECONDS, _MOST_NODES = 15, 500
_SIGN_IN_REFUSALS = ("BadUserAccessDenied", "BadIdentityTokenRejected", "BadIdentityTokenInvalid")


class Session:
    def __init__(self, settings: OpcUaSettings, state: Path) -> None:
        self._settings, self._folder = settings, state / "certificates"
        self._loop: Any = None
        self.client: Any = None
        self.namespaces: list[str] = []
        self._most_nodes = _MOST_NODES

    def open(self) -> bool:
        """Whether the session is a new one."""
        if self.client is not None:
            return False
        self._loop = ThreadLoop(timeout=None)
        self._loop.daemon = True
        self._loop.start()
        self.client = Client(self._settings.endpoint, _TIMEOUT_SECONDS, watchdog_intervall=_TIMEOUT_SECONDS)
        self.run(self._connect(self.client))
        ids = ua.ObjectIds
        (namespaces,) = self.read([ua.NodeId(ids.Server_NamespaceArray)])
        (limit,) = self.read([ua.NodeId(ids.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead)])
        self.namespaces, self._most_nodes = namespaces.Value.Value, min(limit.Value.Value or _MOST_NODES, _MOST_NODES)
        return True

    def close(self) -> None:
        if self.client is not None:
            client, self.client = self.client, None
            with suppress(Exception):
                self._loop.post(client.disconnect())
            self._loop.stop()

    def run(self, work: Coroutine[Any, Any, _Result]) -> _Result:
        try:
            result: _Result = self._loop.post(work)
        except Exception as error:
            self.close()
            if isinstance(error, TrimtabError):
                raise
            raise ConnectorError(f"The OPC UA server at {self._settings.endpoint} {_failure(error)}") from None
        return result

    def node_id(self, text: str) -> Any:
        """A namespace's number can change when the server restarts, but its URI does not."""
        if named := re.fullmatch(r"nsu=([^;]+);(.+)", text):
            if named[1] not in self.namespaces:
                known = ", ".join(self.namespaces)
                self.close()
                raise ConnectorError(f"The server has no namespace {named[1]!r}. It has {known}.")
            text = f"ns={self.namespaces.index(named[1])};{named[2]}"
        try:
            return ua.NodeId.from_string(text)
        except ua.UaError:
            self.close()
            raise ConnectorError(f"{text!r} is not a node id.") from None

    def read(self, nodes: Sequence[Any], attribute: Any = ua.AttributeIds.Value) -> list[Any]:
        """A DataValue for each node, with its status."""
        found = []
        for first in range(0, len(nodes), self._most_nodes):
            found += self.run(self.client.uaclient.read_attributes(nodes[first : first + self._most_nodes], attribute))
        return found

    async def _connect(self, client: Any) -> None:
        settings = self._settings
        client.name = client.description = "Trimtab"
        # A killed connector's session must not use up one of the server's few for an hour.
        client.session_timeout = 4 * _TIMEOUT_SECONDS * 1000
        identity = await self._secure(client)
        if settings.user and settings.password:
            client.set_user(settings.user)
            client.set_password(settings.password.read())
        if settings.user_certificate and settings.user_key:
            user = Identity.read(settings.user_certificate, settings.user_key)
            await client.load_client_certificate(user.certificate, "der")
            await client.load_private_key(user.key, extension="der")
        try:
            await client.connect()
        except Exception as error:
            if type(error).__name__ in _SIGN_IN_REFUSALS:
                given = "the user or password" if settings.user else "the user's certificate"
                fix = f"refused {given}" if settings.user or settings.user_key else "needs `user` and `password`"
                raise ConnectorError(f"The OPC UA server at {settings.endpoint} {fix}.") from None
            # The server has just answered without security. Some hang up on a stranger, and give no reason.
            if identity and re.search("Certificate|Security|Assertion|Connection", type(error).__name__):
                raise ConnectorError(
                    f"The OPC UA server at {settings.endpoint} does not seem to trust this connector "
                    f"({type(error).__name__}). Put {identity.file} among its trusted certificates; most servers "
                    "now list it as rejected."
                ) from None
            raise

    async def _secure(self, client: Any) -> Identity | None:
        settings, is_secure = self._settings, self._settings.security != "none"
        policy = getattr(security_policies, f"SecurityPolicy{settings.security if is_secure else 'None'}")
        mode = ua.MessageSecurityMode.SignAndEncrypt if is_secure else ua.MessageSecurityMode.None_
        endpoints = await client.connect_and_get_server_endpoints()
        endpoint = next((it for it in endpoints if (it.SecurityPolicyUri, it.SecurityMode) == (policy.URI, mode)), None)
        if endpoint is None:
            usable = [it for it in endpoints if it.SecurityMode != ua.MessageSecurityMode.Sign]
            names = {it.SecurityPolicyUri.rpartition("#")[2].replace("_", "").replace("None", "none") for it in usable}
            raise ConnectorError(
                f"`security`: the server does not offer {settings.security}, but {', '.join(sorted(names))}."
            )
        if not is_secure:
            return None
        if settings.certificate and settings.private_key:
            identity = Identity.read(settings.certificate, settings.private_key)
        else:
            identity = own_identity(self._folder)
        name = re.sub(r"[^\w.-]", "_", client.server_url.netloc)
        offered = uacrypto.x509_from_der(endpoint.ServerCertificate)
        require_pinned(offered, settings.server_certificate or self._folder / "trusted" / f"{name}.der", self._folder)
        client.application_uri = identity.uri
        pinned = uacrypto.der_from_x509(offered)
        await client.set_security(policy, identity.certificate, identity.key, server_certificate=pinned, mode=mode)
        return identity


def _failure(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "does not answer."
    if isinstance(error, OSError):
        return f"cannot be reached: {error}"
    return f"failed: {str(error) or type(error).__name__}"


def is_good(found: Any) -> bool:
    return found.StatusCode is None or found.StatusCode.value >> 30 == 0


def reading_of(found: Any) -> object:
    """None for a bad or uncertain value, and for what is no single number, flag or text."""
    value = found.Value.Value
    return value if is_good(found) and isinstance(value, int | float | str) else None
