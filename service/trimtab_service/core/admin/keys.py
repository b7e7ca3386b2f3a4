"""API keys. Only their SHA-256 is stored: they are long and random, so a slow hash would add nothing."""

import hashlib
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from trimtab.base.errors import InputError
from trimtab_service.core.errors import ConflictError, ForbiddenError, NotFoundError, UnauthenticatedError
from trimtab_service.core.service import Service
from trimtab_service.storage import feeds, keys, models
from trimtab_service.storage.database import Connection
from trimtab_service.storage.records import ApiKey

Role = Literal["read", "write", "admin"]
ROLES: tuple[Role, ...] = ("read", "write", "admin")
_LEAST_SECRET = 24
_FRESH_SECONDS = 1.0


@dataclass(frozen=True)
class Caller:
    name: str | None
    """The key's name; None on a service without keys."""
    role: Role
    models: tuple[str, ...] | None = None
    """Those that the key names, and those on its feeds. None for a key without limits."""
    feeds: tuple[str, ...] | None = None
    named: tuple[str, ...] = ()
    """The models that the key itself names."""

    def sees(self, model: str) -> bool:
        return self.models is None or model in self.models

    def sees_feed(self, feed: str) -> bool:
        return self.feeds is None or feed in self.feeds

    def sees_deleted(self, model: str, feed: str | None) -> bool:
        """A model on the key's feed does not open the way to an earlier one of the same name on another."""
        return self.models is None or model in self.named or feed in (self.feeds or ())

    def require(self, role: Role, model: str | None = None, feed: str | None = None) -> None:
        if ROLES.index(self.role) < ROLES.index(role):
            raise ForbiddenError(f"This needs a key with the {role} role; {self.name!r} has {self.role}.")
        if model is not None and not self.sees(model):
            raise ForbiddenError(f"The key {self.name!r} is not for this model.")
        if feed is not None and not self.sees_feed(feed):
            raise ForbiddenError(f"The key {self.name!r} is not for this feed.")


def require_may_configure(service: Service, caller: Caller, model: str, feed: object) -> None:
    """A model reads all of its feed, so only a key for that feed may put a new one there."""
    if caller.models is None:
        return
    with service.db.read() as connection:
        exists = models.by_name(connection, model) is not None
    if exists or feed is None:
        caller.require("admin", model=model)
    else:
        caller.require("admin", feed=str(feed))


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def create_key(
    service: Service,
    name: str,
    role: Role,
    models: Sequence[str] = (),
    secret: str | None = None,
    feeds: Sequence[str] = (),
) -> str:
    """Returns the secret, which cannot be shown again. Making a key anew with its own secret changes nothing."""
    if not name.isprintable() or not 0 < len(name) <= 64:
        raise InputError("A key's name must be 1 to 64 printable characters.")
    if secret is not None and (len(secret) < _LEAST_SECRET or not secret.isascii() or " " in secret):
        raise InputError(f"A key's secret must be at least {_LEAST_SECRET} ASCII characters, without spaces.")
    secret = secret or f"tt_{secrets.token_urlsafe(32)}"
    key = ApiKey(
        name=name,
        digest=_digest(secret),
        role=role,
        models=list(models) or None,
        feeds=list(feeds) or None,
        created_at=service.now(),
        revoked=False,
    )
    with service.db.write() as connection:
        for known in keys.every(connection):
            if known.name == name and known.digest == key.digest:
                return secret
            if (known.name == name and not known.revoked) or known.digest == key.digest:
                raise ConflictError(
                    f"The key {known.name!r} already has that name or secret. Revoke it, or choose another."
                )
        keys.save(connection, key)
    return secret


def revoke_key(service: Service, name: str) -> None:
    """The key stays on record, so that revoking the last one does not open the service to everybody."""
    with service.db.write() as connection:
        if not keys.revoke(connection, name):
            raise NotFoundError(f"There is no key called {name!r}.")


def list_keys(service: Service) -> list[ApiKey]:
    with service.db.read() as connection:
        return keys.every(connection)


def _caller(connection: Connection, key: ApiKey) -> Caller:
    role = next(role for role in ROLES if role == key.role)
    if key.models is None and key.feeds is None:
        return Caller(key.name, role)
    found = filter(None, (feeds.by_name(connection, name) for name in key.feeds or ()))
    on_feeds = [name for feed in found for name in feeds.model_names(connection, feed.id)]
    named = tuple(key.models or ())
    return Caller(key.name, role, models=(*named, *on_feeds), feeds=tuple(key.feeds or ()), named=named)


class Keyring:
    """The keys as of a second ago at most."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._callers: dict[str, Caller | None] = {}
        self._read_at = -_FRESH_SECONDS

    @property
    def stale(self) -> bool:
        return time.monotonic() - self._read_at >= _FRESH_SECONDS

    @property
    def in_use(self) -> bool:
        return bool(self._callers)

    def refresh(self) -> None:
        with self._service.db.read() as connection:
            self._callers = {
                key.digest: None if key.revoked else _caller(connection, key) for key in keys.every(connection)
            }
        self._read_at = time.monotonic()

    def identify(self, secret: str | None) -> Caller:
        if not self._callers:
            return Caller(None, "admin")
        if not secret:
            raise UnauthenticatedError("This service needs an API key. Send it as `Authorization: Bearer KEY`.")
        caller = self._callers.get(_digest(secret))
        if caller is None:
            raise UnauthenticatedError("That API key is unknown or revoked.")
        return caller
