"""What the connector remembers across a kill: how far each source and sink has got, and scans not yet sent."""

import secrets
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson

from trimtab_service.connectors.clock import FOR_EVER
from trimtab_service.connectors.errors import ConnectorError
from trimtab_service.connectors.pages import encoded
from trimtab_service.private_files import make_private
from trimtab_service.times import DAY, HOUR

_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS notes (owner TEXT, key BLOB, value BLOB, PRIMARY KEY (owner, key));
CREATE TABLE IF NOT EXISTS marks (
    owner TEXT, key BLOB, delivery INTEGER, target TEXT, value BLOB, PRIMARY KEY (owner, key, delivery)
);
CREATE INDEX IF NOT EXISTS marks_by_delivery ON marks (target, delivery);
CREATE TABLE IF NOT EXISTS scans (owner TEXT, time INTEGER, scan BLOB, PRIMARY KEY (owner, time));
COMMIT;
"""
_MARKS_APART, _MARKS_KEPT = HOUR, 90 * DAY
"""A rewind goes back to a mark. Fewer of them only mean that more is sent again."""


class State:
    """One process holds the file, so that two connectors never write the same tags."""

    def __init__(self, folder: Path | None) -> None:
        """With None, nothing is kept."""
        if folder is not None:
            make_private(folder / "state.db")
        self._path, self._lock = folder / "state.db" if folder else ":memory:", threading.Lock()
        try:
            self._connection = sqlite3.connect(self._path, timeout=1, check_same_thread=False)
            self._connection.executescript(_SCHEMA)
        except sqlite3.Error as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise ConnectorError(f"Another connector is running with the state in {folder}.") from None
            raise ConnectorError(f"{self._path} cannot be opened: {error}. Delete it to send all again.") from None
        own = Memory(self, "connector")
        self.sender: str = own.get("sender") or f"connector-{secrets.token_hex(8)}"
        """The name under which the service counts this state's deliveries."""
        own.put("sender", self.sender)

    def rewind(self, target: str, delivery: int) -> bool:
        """Put back every note that counts on a later delivery, and say whether there was one."""
        with self.transaction() as connection:
            later = "FROM marks WHERE target = ? AND delivery > ?"
            notes = connection.execute(f"SELECT DISTINCT owner, key {later}", (target, delivery)).fetchall()
            connection.execute(f"DELETE {later}", (target, delivery))
            connection.executemany("DELETE FROM notes WHERE owner = ? AND key = ?", notes)
            newest = "SELECT owner, key, value FROM marks WHERE owner = ? AND key = ? ORDER BY delivery DESC LIMIT 1"
            connection.executemany(f"INSERT INTO notes {newest}", notes)
        return bool(notes)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._connection:
                yield self._connection
        except sqlite3.Error as error:
            raise ConnectorError(f"The state in {self._path} cannot be used: {error}.") from None

    def close(self) -> None:
        with self._lock:
            self._connection.close()


class Memory:
    """One source's or sink's share of the state."""

    def __init__(self, state: State, owner: str) -> None:
        self._state, self._transaction, self._owner = state, state.transaction, owner

    def part(self, name: str) -> "Memory":
        return Memory(self._state, f"{self._owner} {name}")

    def get(self, key: str, default: Any = None) -> Any:
        with self._transaction() as connection:
            query = "SELECT value FROM notes WHERE owner = ? AND key = ?"
            found = connection.execute(query, (self._owner, _bytes(key))).fetchone()
        return default if found is None else orjson.loads(found[0])

    def everything(self) -> dict[str, Any]:
        with self._transaction() as connection:
            found = connection.execute("SELECT key, value FROM notes WHERE owner = ?", (self._owner,)).fetchall()
        return {key.decode(errors="surrogatepass"): orjson.loads(value) for key, value in found}

    def put(self, key: str, value: Any) -> None:
        with self._transaction() as connection:
            self._put(connection, key, value)

    def forget(self, key: str) -> None:
        with self._transaction() as connection:
            for table in ("notes", "marks"):
                connection.execute(f"DELETE FROM {table} WHERE owner = ? AND key = ?", (self._owner, _bytes(key)))

    def add_scans(self, scans: Sequence[tuple[int, dict[str, Any]]]) -> None:
        """The last one stays as the note `last_scan`, also when it has been sent."""
        with self._transaction() as connection:
            rows = [(self._owner, time, encoded(scan)) for time, scan in scans]
            connection.executemany("INSERT OR IGNORE INTO scans VALUES (?, ?, ?)", rows)
            self._put(connection, "last_scan", scans[-1])

    def oldest_scans(self, most: int, after: int = -FOR_EVER) -> list[tuple[int, dict[str, Any]]]:
        with self._transaction() as connection:
            query = "SELECT time, scan FROM scans WHERE owner = ? AND time > ? ORDER BY time LIMIT ?"
            return [(time, orjson.loads(scan)) for time, scan in connection.execute(query, (self._owner, after, most))]

    def drop_scans(self, through: int) -> None:
        """The note `dropped_through` says so."""
        with self._transaction() as connection:
            if connection.execute("DELETE FROM scans WHERE owner = ? AND time <= ?", (self._owner, through)).rowcount:
                self._put(connection, "dropped_through", through)

    def _put(self, connection: sqlite3.Connection, key: str, value: Any) -> None:
        connection.execute("REPLACE INTO notes VALUES (?, ?, ?)", (self._owner, _bytes(key), encoded(value)))


class Progress(Memory):
    """A source's share. What it marks goes back to an earlier value when the service loses deliveries."""

    def __init__(self, state: State, owner: str, target: str, last_delivery: Callable[[], int]) -> None:
        super().__init__(state, owner)
        self._target, self._last_delivery = target, last_delivery

    def mark(self, key: str, value: Any, *, rewound: Any = None) -> None:
        """A note that holds only while the service has all that was sent so far. A rewind to it gives `rewound`."""
        note, delivery = (self._owner, _bytes(key)), self._last_delivery()
        with self._transaction() as connection:
            self._put(connection, key, value)
            connection.execute(
                "DELETE FROM marks WHERE owner = ? AND key = ? AND delivery > 0 AND delivery NOT BETWEEN ? AND ?",
                (*note, delivery - _MARKS_KEPT, delivery - delivery % _MARKS_APART - 1),
            )
            kept = encoded(value if rewound is None else rewound)
            connection.execute("REPLACE INTO marks VALUES (?, ?, ?, ?, ?)", (*note, delivery, self._target, kept))

    def mark_origin(self, key: str, value: Any) -> None:
        """What the note is when the service has nothing. Only the first one counts."""
        note = (self._owner, _bytes(key))
        with self._transaction() as connection:
            connection.execute("INSERT OR IGNORE INTO notes VALUES (?, ?, ?)", (*note, encoded(value)))
            connection.execute(
                "INSERT OR IGNORE INTO marks VALUES (?, ?, 0, ?, ?)", (*note, self._target, encoded(value))
            )


def _bytes(key: str) -> bytes:
    """A file's name need not be valid Unicode."""
    return key.encode(errors="surrogatepass")
