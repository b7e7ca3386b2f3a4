"""What the folders of readings and of lab results share. A file that changes is sent again, and counts once."""

import logging
import os
import time
from abc import abstractmethod
from collections.abc import Callable, Iterable
from itertools import count

from trimtab.base.config import SECOND, micros
from trimtab.base.errors import Notice
from trimtab_service.client import ServiceError
from trimtab_service.connectors.delivery import Delivery
from trimtab_service.connectors.errors import ConnectorError
from trimtab_service.connectors.folder.watch import Content, File, Watch
from trimtab_service.connectors.funnel import Funnel
from trimtab_service.connectors.report import Report
from trimtab_service.connectors.settings import FolderSettings
from trimtab_service.connectors.state import Progress
from trimtab_service.connectors.target import Target

_ASIDE = "rejected"
_PATIENCE = 30
_MOST_BYTES = 256 * 2**20
_ONLY_A_HEADER = "There are no rows of data"


class FolderDelivery(Delivery):
    def __init__(
        self, settings: FolderSettings, funnel: Funnel, target: Target, report: Report, memory: Progress
    ) -> None:
        rest = min(max(micros(settings.settle) / SECOND / 2, 0.05), 5)
        super().__init__(funnel, target, report, labels=settings.labels, rest=rest, patience=_PATIENCE)
        self._settings, self._memory = settings, memory
        self._recall()

    def check(self) -> str:
        files = self._watch.files()
        self._target.check_access(labels=self._settings.labels)
        note = "" if os.access(self._settings.path, os.W_OK) else " It is read-only, so only the log names a bad file."
        return f"{self._settings.path} holds {len(files):,} files to read.{note}"

    @abstractmethod
    def _send(self, files: list[File]) -> None: ...

    def _recall(self) -> None:
        self._watch = Watch(self._settings, self._memory)
        self._has_had_turn: set[str] = set()
        self._unreadable: dict[str, OSError] = {}

    def _deliver(self) -> bool:
        try:
            unsent = self._watch.unsent(self._target.rules)
        except ConnectorError:
            self._lane.wait_at_most()
            raise
        ready = self._watch.ready(unsent)
        if ready or any(file.name not in self._watch.notes for file in unsent):
            self._funnel.wake(self._lane)
        if ready:
            self._send(ready)
        # A file that keeps growing has one turn, or the folder would never be caught up.
        self._has_had_turn.update(file.name for file in ready)
        if any(file.name not in self._has_had_turn for file in unsent):
            time.sleep(min(self.rest_seconds, 1))
            return True
        self._has_had_turn.clear()
        self._funnel.rest(self._lane)
        self.report.caught_up()
        if self._unreadable:
            name, error = self._unreadable.popitem()
            self._unreadable.clear()
            raise ConnectorError(f"{name} cannot be read: {error.strerror}. It is tried again.")
        return False

    def _read(self, file: File) -> Content | None:
        """None if there is nothing to send."""
        if file.size > _MOST_BYTES:
            reason = f"It is larger than {_MOST_BYTES // 2**20} MiB. Load it with `trimtab replay`."
            self._set_aside(Content(file, b"", has_open_line=False, is_settled=True), reason)
            return None
        try:
            content = self._watch.read(file)
        except OSError as error:
            self._unreadable[file.name] = error
            return None
        if not content.body:
            self._note(content)
        return content if content.body else None

    def _is_taken(self, contents: Iterable[Content], send: Callable[[], Iterable[Notice]]) -> bool:
        """Whether the service took what came of these files. If not, they have been dealt with."""
        contents = list(contents)
        try:
            warnings = send()
        except ServiceError as error:
            if error.status not in (409, 413, 422):
                raise
            # It must be this file that is refused, and not every file.
            self._target.check_access(labels=self._settings.labels)
            for content in contents:
                self._set_aside(content, str(error))
            return False
        name = contents[0].file.name
        self.report.warn_of(notice | {"message": f"{name!r}: {notice['message']}"} for notice in warnings)
        return True

    def _finish(self, content: Content, **outcome: object) -> None:
        file = content.file
        if file.name not in self._watch.notes:
            self.report.say(f"Sent {file.name!r}.")
        self._note(content, **outcome)
        self.report.moved(1, file.modified_ns // 1000, file.modified_ns // 1000)

    def _note(self, content: Content, **outcome: object) -> None:
        with self._funnel.turn(self._lane):
            self._watch.note(content.file, has_open_line=content.has_open_line, **outcome)
        if content.has_open_line and content.is_settled:
            self.report.warn(
                f"open line in {content.file.name}",
                f"The last line of {content.file.name!r} is unfinished. It waits until it is finished, a newer file "
                "appears or an hour has passed.",
            )

    def _set_aside(self, content: Content, reason: str) -> None:
        """Only a copy, unless nobody can still be writing to the file."""
        file = content.file
        self._note(content, refused_under=self._target.rules)
        if _ONLY_A_HEADER in reason:
            self.report.say(f"{file.name!r} has no rows yet. It is read again when it changes.")
            return
        folder = self._settings.path / _ASIDE
        places = (folder / (file.name if number == 1 else f"{number}-{file.name}") for number in count(1))
        try:
            folder.mkdir(exist_ok=True)
            place = next(it for it in places if not it.exists() or content.body.startswith(it.read_bytes()))
            place.with_name(f"{place.name}.reason.txt").write_text(f"{reason}\n", "utf-8")
            if content.is_settled and self._watch.is_abandoned(file):
                (self._settings.path / file.name).replace(place)
                outcome = f"was moved to {folder}"
            else:
                place.write_bytes(content.body)
                outcome = "is tried again when it or the settings change"
        except OSError as error:
            outcome = f"cannot be set aside ({error.strerror}), so it is tried again when it or the settings change"
        self.report.set_aside += 1
        self.report.say(f"{file.name!r} was refused, and {outcome}. {reason}", logging.ERROR)
