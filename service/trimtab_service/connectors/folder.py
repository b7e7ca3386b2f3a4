"""Files that are dropped into a folder. It is scanned, because network shares and mounts may give no events."""

import hashlib
import logging
import math
import os
import time
from dataclasses import dataclass
from fnmatch import fnmatch
from itertools import count
from pathlib import Path

from trimtab.base.config import SECOND, micros
from trimtab_service.client import ServiceError
from trimtab_service.connectors import clock
from trimtab_service.connectors.errors import ConnectorError
from trimtab_service.connectors.funnel import Funnel, Lane
from trimtab_service.connectors.jobs import Job
from trimtab_service.connectors.report import Report
from trimtab_service.connectors.settings import FolderSettings
from trimtab_service.connectors.state import Memory

_ASIDE = "rejected"
_NOT_DATA = (".*", "~*", "*.tmp", "*.part", "*.partial", "*.filepart", "*.crdownload", "thumbs.db", "desktop.ini")
_PATIENCE = 30
_MOST_BYTES = 256 * 2**20
_PACKED = (b"PK", b"\x1f\x8b")
_OPEN_LINE_WAITS = 6
"""A text that ends in the middle of a line may have been cut inside a number, so it waits this many times longer."""


@dataclass(frozen=True, order=True)
class _File:
    modified_ns: int
    name: str
    size: int

    @property
    def stamp(self) -> list[int]:
        return [self.modified_ns, self.size]


class FolderDelivery(Job):
    """Files stay where they are. One that changes is sent again, and what it repeats counts once."""

    def __init__(self, settings: FolderSettings, funnel: Funnel, report: Report, memory: Memory) -> None:
        self.report, self._settings, self._funnel, self._memory = report, settings, funnel, memory
        self._settle = micros(settings.settle) / SECOND
        self.rest_seconds = min(max(self._settle / 2, 0.05), 5)
        through = -clock.FOR_EVER if settings.labels else clock.FOR_EVER
        self._lane = funnel.join(Lane(report=report, through=through, behind=not settings.labels, patience=_PATIENCE))
        self._done: dict[str, list[int]] = memory.everything()
        self._first_seen: dict[_File, float] = {}
        self._unreadable: dict[_File, OSError] = {}

    def step(self) -> bool:
        try:
            self._lane.wait_at_most()
            for file in self._scan():
                if not self._take(file):
                    time.sleep(min(self.rest_seconds, 1))
                    return True
        except Exception:
            self._funnel.leave(self._lane)
            raise
        self._funnel.leave(self._lane)
        if self._unreadable:
            file, error = self._unreadable.popitem()
            self._unreadable.clear()
            raise ConnectorError(f"{file.name} cannot be read: {error.strerror}. It is tried again.")
        return False

    def check(self) -> str:
        files = self._files()
        self._funnel.target.check_access(labels=self._settings.labels)
        note = "" if os.access(self._settings.path, os.W_OK) else " It is read-only, so a bad file stays in it."
        return f"{self._settings.path} holds {len(files):,} files to read.{note}"

    def _files(self) -> list[_File]:
        files, pattern = [], self._settings.pattern.lower()
        try:
            with os.scandir(self._settings.path) as entries:
                for entry in entries:
                    name = entry.name.lower()
                    if entry.is_file() and fnmatch(name, pattern) and not any(fnmatch(name, it) for it in _NOT_DATA):
                        # On Windows, a folder's own listing lags behind a file that is being written.
                        found = Path(entry).stat()
                        files.append(_File(found.st_mtime_ns, entry.name, found.st_size))
        except OSError as error:
            raise ConnectorError(f"The folder {self._settings.path} cannot be read: {error.strerror}.") from None
        return sorted(files)

    def _scan(self) -> list[_File]:
        """The files still to send, oldest first."""
        files = self._files()
        # An empty folder may be a share that is not mounted.
        for name in self._done.keys() - {file.name for file in files} if files else ():
            self._memory.forget(name)
            del self._done[name]
        waiting = [file for file in files if file.size and self._done.get(file.name) != file.stamp]
        self._first_seen = {file: self._first_seen.get(file, time.monotonic()) for file in waiting}
        return waiting

    def _take(self, file: _File) -> bool:
        """False if it may still be being written."""
        if self._settings.labels:
            # During a back-fill, a lab file is sent when the readings have reached the time at which it came.
            self._funnel.await_readings(self._lane, file.modified_ns // 1000)
        else:
            self._lane.waited_for_until = math.inf
        unchanged_for, path = time.monotonic() - self._first_seen[file], self._settings.path / file.name
        if unchanged_for < self._settle:
            return False
        if file.size > _MOST_BYTES:
            self._set_aside(file, f"It is larger than {_MOST_BYTES // 2**20} MiB. Load it with `trimtab replay`.")
            return True
        try:
            content, after = path.read_bytes(), path.stat()
        except OSError as error:
            self._unreadable[file] = error
            return True
        age = max(unchanged_for, time.time() - file.modified_ns / 1e9)
        if [after.st_mtime_ns, after.st_size] != file.stamp or (
            _ends_in_an_open_line(content) and age < _OPEN_LINE_WAITS * self._settle
        ):
            return False
        self._send(file, content)
        if self._funnel.is_back_filling:
            self._funnel.target.let_learn()
        return True

    def _send(self, file: _File, content: bytes) -> None:
        target, batch_id = self._funnel.target, f"file-{hashlib.sha256(content).hexdigest()[:32]}"
        try:
            warnings = target.send(content, self.report.name, labels=self._settings.labels, batch_id=batch_id)
        except ServiceError as error:
            if error.status not in (409, 413, 422):
                raise
            # It must be this file that is refused, and not every file.
            target.check_access(labels=self._settings.labels)
            self._set_aside(file, str(error))
            return
        self._finish(file)
        self.report.moved(1, file.modified_ns // 1000, file.modified_ns // 1000)
        self.report.say(f"Sent {file.name!r}.")
        self.report.warn_of(notice | {"message": f"{file.name!r}: {notice['message']}"} for notice in warnings)

    def _set_aside(self, file: _File, reason: str) -> None:
        folder = self._settings.path / _ASIDE
        names = (file.name if number == 1 else f"{number}-{file.name}" for number in count(1))
        try:
            folder.mkdir(exist_ok=True)
            place = next(folder / name for name in names if not (folder / name).exists())
            place.with_name(f"{place.name}.reason.txt").write_text(f"{reason}\n", "utf-8")
            (self._settings.path / file.name).rename(place)
            outcome = f"was moved to {folder}"
        except OSError as error:
            self._finish(file)
            outcome = f"cannot be moved aside ({error.strerror}), so it is skipped until it changes"
        self.report.set_aside += 1
        self.report.say(f"{file.name!r} was refused, and {outcome}. {reason}", logging.ERROR)

    def _finish(self, file: _File) -> None:
        self._memory.put(file.name, file.stamp)
        self._done[file.name] = file.stamp


def _ends_in_an_open_line(content: bytes) -> bool:
    return not content.startswith(_PACKED) and not content.rstrip(b"\0").endswith((b"\n", b"\r", b"}", b"]"))
