"""API keys. Only their SHA-256 is stored: they are long and random, so a slow hash would add nothing."""

import hashlib
import re
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass

from trimtab.base.config import micros
from trimtab.base.errors import InputError
from trimtab_service.core.errors import ConflictError, ForbiddenError, NotFoundError, UnauthenticatedError
from trimtab_service.core.service import Service
from trimtab_service.roles import GRANTS, ROLES, Role
from trimtab_service.storage import feeds, keys, models
from trimtab_service.storage.database import Connection
from trimtab_service.storage.records import ApiKey, Session
from trimtab_service.storage.sql import FAR
from trimtab_service.times import DAY, iso_time

SESSION = "ts_"
"""How the secret of a person's session starts."""
_LEAST_SECRET = 24
_FRESH_SECONDS = 1.0


class RefusedError(UnauthenticatedError):
    """A key, session or token came, and is not taken."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(frozen=True)
class Caller:
    name: str | None
    """The key's or the person's; None on a service without keys."""
    role: Role
    models: tuple[str, ...] | None = None
    """Those that the key names, and those on its feeds. None for a key without limits."""
    feeds: tuple[str, ...] | None = None
    named: tuple[str, ...] = ()
    """The models that the key itself names."""
    is_person: bool = False
    """The provider has vouched for the name."""
    expires_at: int | None = None

    def sees(self, model: str) -> bool:
        return self.models is None or model in self.models

    def sees_feed(self, feed: str) -> bool:
        return self.feeds is None or feed in self.feeds

    def sees_deleted(self, model: str, feed: str | None) -> bool:
        """A model on the key's feed does not open the way to an earlier one of the same name on another."""
        return self.models is None or model in self.named or feed in (self.feeds or ())

    def require(self, role: Role, model: str | None = None, feed: str | None = None) -> None:
        if role not in GRANTS[self.role]:
            needed = f"the {role} role" if self.is_person else f"a key with the {role} role"
            raise ForbiddenError(f"This needs {needed}; {self.name!r} has {self.role}.")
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
    lasts: str | None = None,
) -> str:
    """Returns the secret, which cannot be shown again. Making a key anew with its own secret changes nothing."""
    if not name.isprintable() or not 0 < len(name) <= 64:
        raise InputError("A key's name must be 1 to 64 printable characters.")
    if secret is not None and (len(secret) < _LEAST_SECRET or not secret.isascii() or " " in secret):
        raise InputError(f"A key's secret must be at least {_LEAST_SECRET} ASCII characters, without spaces.")
    if lasts is not None and not (re.fullmatch(r"\d{1,4}[smhdw]", lasts) and micros(lasts)):
        raise InputError(f"How long a key lasts must look like 90d or 12h, not {lasts[:40]!r}.")
    secret = secret or f"tt_{secrets.token_urlsafe(32)}"
    key = ApiKey(
        name=name,
        digest=_digest(secret),
        role=role,
        models=list(models) or None,
        feeds=list(feeds) or None,
        created_at=service.now(),
        revoked=False,
        expires_at=None if lasts is None else service.now() + micros(lasts),
    )
    with service.db.write() as connection:
        for known in keys.every(connection):
            if known.name == name and known.digest == key.digest:
                return secret
            if (known.name == name and not has_ended(known, service.now())) or known.digest == key.digest:
                raise ConflictError(
                    f"The key {known.name!r} already has that name or secret. Revoke it, or choose another."
                )
        keys.save(connection, key)
    return secret


def has_ended(key: ApiKey, now: int) -> bool:
    return key.revoked or (key.expires_at is not None and key.expires_at <= now)


def start_session(service: Service, name: str, role: Role, expires_at: int | None = None) -> str:
    """Returns its secret."""
    secret, now = f"{SESSION}{secrets.token_urlsafe(32)}", service.now()
    expires_at = expires_at or now + micros(service.settings.session_length)
    with service.db.write() as connection:
        keys.add_session(connection, Session(_digest(secret), name, role, expires_at), now - DAY)
    return secret


def end_session(service: Service, secret: str) -> None:
    with service.db.write() as connection:
        keys.remove_session(connection, _digest(secret))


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
        return Caller(key.name, role, expires_at=key.expires_at)
    found = filter(None, (feeds.by_name(connection, name) for name in key.feeds or ()))
    on_feeds = [name for feed in found for name in feeds.model_names(connection, feed.id)]
    named = tuple(key.models or ())
    return Caller(key.name, role, (*named, *on_feeds), tuple(key.feeds or ()), named, expires_at=key.expires_at)


def _person(session: Session) -> Caller:
    role = next(role for role in ROLES if role == session.role)
    return Caller(session.name, role, is_person=True, expires_at=session.expires_at)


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
        return bool(self._callers or self._service.settings.oidc_issuer)

    def knows(self, secret: str) -> bool:
        return _digest(secret) in self._callers

    def forget(self) -> None:
        self._read_at = -_FRESH_SECONDS

    def refresh(self) -> None:
        with self._service.db.read() as connection:
            known = {key.digest: None if key.revoked else _caller(connection, key) for key in keys.every(connection)}
            # Without a provider, nobody can vouch for them any longer.
            sessions = keys.every_session(connection) if self._service.settings.oidc_issuer else []
        self._callers = known | {session.digest: _person(session) for session in sessions}
        self._read_at = time.monotonic()

    def identify(self, secret: str | None) -> Caller:
        if not self.in_use:
            return Caller(None, "admin")
        if not secret:
            raise UnauthenticatedError("This service needs an API key. Send it as `Authorization: Bearer KEY`.")
        caller = self._callers.get(_digest(secret))
        has_expired = caller is not None and (caller.expires_at or FAR) <= self._service.now()
        if secret.startswith(SESSION) and (caller is None or has_expired):
            raise RefusedError("expired", "That sign-in has ended. Sign in again.")
        if caller is None:
            raise RefusedError("unknown_key", "That API key is unknown or revoked.")
        if has_expired:
            raise RefusedError("expired", f"That API key expired on {iso_time(caller.expires_at or 0)[:10]}.")
        return caller
