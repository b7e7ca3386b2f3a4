"""API keys, and the sessions of people."""

from sqlalchemy import Connection, delete

from trimtab_service.storage import sql
from trimtab_service.storage.records import ApiKey, Session
from trimtab_service.storage.schema import api_keys, sessions


def every(connection: Connection) -> list[ApiKey]:
    return sql.find(connection, api_keys, ApiKey)


def save(connection: Connection, key: ApiKey) -> None:
    sql.add_records(connection, api_keys, [key], replace=True)


def revoke(connection: Connection, name: str) -> bool:
    """False if there is no such key."""
    return bool(sql.change(connection, api_keys, {"revoked": True}, name=name))


def every_session(connection: Connection) -> list[Session]:
    return sql.find(connection, sessions, Session)


def add_session(connection: Connection, session: Session, ended_before: int) -> None:
    connection.execute(delete(sessions).where(sessions.c.expires_at < ended_before))
    sql.add_records(connection, sessions, [session])


def remove_session(connection: Connection, digest: str) -> None:
    connection.execute(delete(sessions).where(sessions.c.digest == digest))
