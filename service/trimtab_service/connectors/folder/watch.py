"""Which files are ready to be read. The folder is scanned, because network shares and mounts may give no events."""

import math
import os
import time
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from trimtab.base.config import SECOND, micros
from trimtab_service.connectors import clock
from trimtab_service.connectors.errors import ConnectorError
from trimtab_service.connectors.folder.lines import finished_lines
from trimtab_service.connectors.settings import FolderSettings
from trimtab_service.connectors.state import Progress

_NOT_DATA = (".*", "~*", "*.tmp", "*.part", "*.partial", "*.filepart", "*.crdownload", "thumbs.db", "desktop.ini")
_OPEN_LINE_SECONDS, _DAY_SECONDS = 3600, 86_400
_NEW_LOGGER_SETTLES = 6
_COPY_BYTES_A_SECOND, _LONGEST_COPY_SECONDS = 100_000, 600


@dataclass(frozen=True, order=True)
class File:
    modified_ns: int
    name: str
    size: int

    @property
    def stamp(self) -> list[int]:
        return [self.modified_ns, self.size]


@dataclass(frozen=True)
class Content:
    file: File
    body: bytes
    has_open_line: bool
    """It is left out of `body`."""
    is_settled: bool


@dataclass(frozen=True, kw_only=True)
class _Sighting:
    file: File
    at: float
    """When it was first seen like this."""
    born_ns: int
    has_grown: bool = False
    unread: tuple[float, int] | None = None
    """When it was first seen to differ from what was read, and its size then."""


class Watch:
    def __init__(self, settings: FolderSettings, memory: Progress) -> None:
        self._settings, self._memory = settings, memory
        self._settle = micros(settings.settle) / SECOND
        self.notes: dict[str, dict[str, Any]] = memory.everything()
        """What became of each file."""
        self._seen: dict[str, _Sighting] = {}
        self._newest_born = 0

    def files(self) -> list[File]:
        files, pattern = [], self._settings.pattern.lower()
        try:
            with os.scandir(self._settings.path) as entries:
                for entry in entries:
                    name = entry.name.lower()
                    if entry.is_file() and fnmatch(name, pattern) and not any(fnmatch(name, it) for it in _NOT_DATA):
                        # On Windows, a folder's own listing lags behind a file that is being written.
                        found = Path(entry).stat()
                        files.append(File(found.st_mtime_ns, entry.name, found.st_size))
        except OSError as error:
            raise ConnectorError(f"The folder {self._settings.path} cannot be read: {error.strerror}.") from None
        return sorted(files)

    def unsent(self, rules: str) -> list[File]:
        """Oldest first. A refused file is tried again under other `rules`."""
        files, now = self.files(), time.monotonic()
        self._seen = {file.name: self._sighting(file, now) for file in files}
        self._newest_born = max((each.born_ns for each in self._seen.values()), default=0)
        # An empty folder may be a share that is not mounted.
        for name in self.notes.keys() - self._seen.keys() if files else ():
            self._memory.forget(name)
            del self.notes[name]
        unsent = [file for file in files if file.size and self._is_unsent(file, rules)]
        for file in unsent:
            if (seen := self._seen[file.name]).unread is None:
                self._seen[file.name] = replace(seen, unread=(seen.at, file.size))
        return unsent

    def ready(self, unsent: list[File]) -> list[File]:
        """New files that came together go together, so that they can be put in order."""
        ready = [file for file in unsent if self._is_settled(file) or self._is_being_logged(file)]
        copying = {file for file in unsent if file.name not in self.notes}.difference(ready)
        since = min(map(self._unread_since, copying), default=math.inf)
        return [file for file in ready if file.name in self.notes or self._unread_since(file) < since]

    def read(self, file: File) -> Content:
        path = self._settings.path / file.name
        whole, after = path.read_bytes(), path.stat()
        is_settled = self._is_settled(file) and [after.st_mtime_ns, after.st_size] == file.stamp
        body = whole if is_settled and self._is_over(file) else finished_lines(whole)
        return Content(file, body, len(body) < len(whole), is_settled)

    def is_abandoned(self, file: File) -> bool:
        """Whether its writer has surely gone on to another file."""
        return self._newest_born > file.modified_ns and self._age(file) > _DAY_SECONDS

    def note(self, file: File, **outcome: object) -> None:
        seen = self._seen[file.name]
        self.notes[file.name] = {"stamp": file.stamp, "born_ns": seen.born_ns, **outcome}
        self._memory.mark(file.name, self.notes[file.name])
        self._seen[file.name] = replace(seen, unread=None)

    def _sighting(self, file: File, now: float) -> _Sighting:
        if (seen := self._seen.get(file.name)) is None:
            born = self.notes.get(file.name, {}).get("born_ns", file.modified_ns)
            return _Sighting(file=file, at=now, born_ns=born)
        if seen.file == file:
            return seen
        return replace(seen, file=file, at=now, has_grown=file.size > seen.file.size)

    def _is_unsent(self, file: File, rules: str) -> bool:
        note = self.notes.get(file.name)
        if note is None or note["stamp"] != file.stamp or note.get("refused_under", rules) != rules:
            return True
        return bool(note.get("has_open_line")) and self._is_over(file)

    def _unread_since(self, file: File) -> float:
        return (self._seen[file.name].unread or (0, 0))[0]

    def _is_settled(self, file: File) -> bool:
        return time.monotonic() - self._seen[file.name].at >= self._settle

    def _is_being_logged(self, file: File) -> bool:
        """A logger's file never settles. Unlike a copy, whose lines may be in any order, it grows slowly."""
        since, size = self._seen[file.name].unread or (math.inf, 0)
        seconds = time.monotonic() - since
        if seconds < self._settle * (1 if file.name in self.notes else _NEW_LOGGER_SETTLES):
            return False
        return file.size - size < _COPY_BYTES_A_SECOND * seconds or seconds > _LONGEST_COPY_SECONDS

    def _is_over(self, file: File) -> bool:
        """Whether an open last line is taken as it is."""
        return self._newest_born > file.modified_ns or self._age(file) >= _OPEN_LINE_SECONDS

    def _age(self, file: File) -> float:
        """A share's clock may be wrong, so what has been seen counts for more than the file's own time."""
        seen = self._seen[file.name]
        watched = time.monotonic() - seen.at
        return watched if seen.has_grown else max(watched, (clock.now() - file.modified_ns // 1000) / SECOND)
