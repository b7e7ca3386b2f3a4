"""Polling an OPC UA server. Scans go to disk first, so that an outage of the service costs none, and no memory."""

from pathlib import Path
from typing import Any

from asyncua import ua

from trimtab.base.config import SECOND, micros
from trimtab_service.connectors import clock
from trimtab_service.connectors.errors import ConnectorError
from trimtab_service.connectors.jobs import Job
from trimtab_service.connectors.opcua.history import Gap, NoHistoryError, Scan
from trimtab_service.connectors.opcua.session import Session, reading_of
from trimtab_service.connectors.pages import BEHIND, Page
from trimtab_service.connectors.report import Report
from trimtab_service.connectors.settings import OpcUaSourceSettings, time_of_start
from trimtab_service.connectors.state import Progress
from trimtab_service.connectors.target import Target
from trimtab_service.times import DAY

_PAGE_SCANS = 1000
_HISTORY_TRIES = 5
_KEPT_FOR, _KEPT_READINGS = 35 * DAY, 10_000_000
"""Scans that have been sent stay on disk, for a service that is restored from a backup."""
_NO_SUCH_TAG = (
    "BadNodeIdUnknown",
    "BadNodeIdInvalid",
    "BadAttributeIdInvalid",
    "BadUserAccessDenied",
    "BadNotReadable",
)


class Scanner(Job):
    """Reads every tag at each multiple of the interval, and stamps it with that time: a steady tag's own is old."""

    def __init__(
        self, settings: OpcUaSourceSettings, state: Path, target: Target, report: Report, memory: Progress
    ) -> None:
        self.report, self._settings, self._target, self._memory = report, settings, target, memory
        self._session, self._nulls = Session(settings, state), dict[str, object].fromkeys(settings.tags)
        self._nodes: dict[str, Any] = {}
        self._kept: set[str] = set(memory.get("tags_with_history", settings.tags))
        self._last: Scan | None = memory.get("last_scan")
        self._gap: Gap | None = None
        self._history_failures = 0
        self.kept_for = _KEPT_FOR
        if settings.start:
            memory.mark_origin("sent_through", time_of_start(settings.start) - 1)
        self.is_lost, self.is_behind = False, True

    def step(self) -> bool:
        every = 0
        try:
            every = self._every()
            self.kept_for = min(_KEPT_FOR, every * _KEPT_READINGS // len(self._nulls))
            self._connect()
            more = self._scan(every)
        except Exception:
            self._session.close()
            self._gap, self.is_lost = None, True
            if every and self._last and not self._kept:
                # Nothing can be fetched afterwards, so there is nothing to wait for.
                self._skip_to(clock.now() // every * every, every)
            raise
        self.is_lost, self.is_behind = False, more
        self.rest_seconds = (every - clock.now() % every) / SECOND
        return more

    def check(self) -> str:
        every = self._every()
        self._connect()
        found = self._session.read(list(self._nodes.values()))
        if problem := self._unknown(found):
            raise ConnectorError(problem)
        good = sum(reading_of(each) is not None for each in found)
        return (
            f"The server has all {len(found)} tags; {good} are good now, and {len(self._kept)} have a history to "
            f"back-fill from. They will be read every {every / SECOND:g} s."
        )

    def close(self) -> None:
        self._session.close()

    def _every(self) -> int:
        if not self._settings.tags:
            raise ConnectorError(f"`tags` is empty. To list the server's, add --browse {self._settings.name}.")
        if not (every := micros(self._settings.every) or self._target.last_layout().interval):
            raise ConnectorError(f"Give `every`, or set `input.interval` for {self._target}.")
        return every

    def _connect(self) -> None:
        if self._session.open():
            self._nodes = {tag: self._session.node_id(node) for tag, node in self._settings.tags.items()}
            nodes = list(self._nodes.values())
            levels = self._session.read(nodes, ua.AttributeIds.UserAccessLevel)
            flags = self._session.read(nodes, ua.AttributeIds.Historizing)
            self._kept = {
                tag
                for tag, level, flag in zip(self._nodes, levels, flags, strict=True)
                if flag.Value.Value or (level.Value.Value or 0) & ua.AccessLevel.HistoryRead.mask
            }
            self._kept = self._kept if self._history_failures < _HISTORY_TRIES else set()
            self._memory.put("tags_with_history", sorted(self._kept))

    def _scan(self, every: int) -> bool:
        now = clock.now()
        due = now - now % every
        if self._last is None and self._settings.start and self._kept:
            self._last = (self._memory.get("sent_through"), {})
        if (sent := rewound_past_the_scans(self._memory)) is not None:
            self._gap = None
            self._store([(sent, {})])
            self._memory.put("dropped_through", sent)
        if self._last is None:
            self._poll(due if now - due < every // 2 else now)
            return False
        # A poll that is late would put a later value in an earlier row.
        missed = due - every if now - due < min(every // 2, 5 * SECOND) else due
        if self._last[0] < missed and self._kept:
            self._read_history(self._last, missed, every)
            return True
        # The next session tries the history again.
        self._gap, self._history_failures = None, 0
        self._skip_to(missed, every)
        if self._last[0] < due:
            self._poll(due)
        return False

    def _read_history(self, last: Scan, until: int, every: int) -> None:
        """A history that cannot be had must not stop the polling."""
        try:
            self._gap = self._gap or Gap(self._session, self._nodes, self._kept, last, every)
            self._store(self._gap.next_scans(until))
            self._history_failures = 0
        except ConnectorError as error:
            self._history_failures = _HISTORY_TRIES if isinstance(error, NoHistoryError) else self._history_failures + 1
            if self._history_failures < _HISTORY_TRIES:
                raise
            self._session.close()
            self.report.warn("no_history", f"{error} The scans from {clock.shown(last[0])} until now are null.")

    def _poll(self, time: int) -> None:
        found = self._session.read(list(self._nodes.values()))
        if problem := self._unknown(found):
            self.report.warn("unknown_tag", f"{problem} They count as missing.")
        self._store([(time, dict(zip(self._nodes, map(reading_of, found), strict=True)))])

    def _skip_to(self, missed: int, every: int) -> None:
        """The first null ends every hold, and stands for those up to the last."""
        assert self._last is not None
        first = self._last[0] - self._last[0] % every + every
        self._store([(time, self._nulls) for time in sorted({first, missed}) if first <= missed])

    def _store(self, scans: list[Scan]) -> None:
        if scans:
            self._memory.add_scans(scans)
            self._last = scans[-1]

    def _unknown(self, found: list[Any]) -> str | None:
        unknown = [
            f"{tag!r} ({node}: {each.StatusCode.name})"
            for (tag, node), each in zip(self._settings.tags.items(), found, strict=True)
            if each.StatusCode is not None and each.StatusCode.name in _NO_SUCH_TAG
        ]
        return f"The server does not have, or does not show, the tags {', '.join(unknown[:10])}." if unknown else None


def rewound_past_the_scans(memory: Progress) -> int | None:
    """The time from which the service lacks scans, if some of those are no longer on disk."""
    sent: int | None = memory.get("sent_through")
    return sent if sent is not None and sent < memory.get("dropped_through", sent) else None


class StoredScans:
    """The scans on disk, as a source."""

    rest_seconds = 0.1

    def __init__(self, scanner: Scanner, memory: Progress) -> None:
        self._scanner, self._memory = scanner, memory

    def recall(self) -> None:
        self._through: int = self._memory.get("sent_through", -clock.FOR_EVER)
        self._unconfirmed = False

    def read(self) -> Page:
        is_lost, is_behind = self._scanner.is_lost, self._scanner.is_behind
        if rewound_past_the_scans(self._memory) is not None:
            return Page(through=self._through, lost=is_lost, behind=True)
        # Scans that were kept lie beyond those that are still being fetched from the history.
        reached = self._memory.get("last_scan", [-clock.FOR_EVER])[0]
        scans = [scan for scan in self._memory.oldest_scans(_PAGE_SCANS, self._through) if scan[0] <= reached]
        if not scans:
            return Page(through=self._through, lost=is_lost, behind=is_behind)
        if self._through == -clock.FOR_EVER:
            self._memory.mark_origin("sent_through", scans[0][0] - 1)
        self._through, self._unconfirmed = scans[-1][0], True
        tags = tuple(dict.fromkeys(tag for _, scan in scans for tag in scan))
        rows = [(time, *map(scan.get, tags)) for time, scan in scans]
        return Page(
            columns=tags, rows=rows, through=self._through, more=True, behind=scans[0][0] < clock.now() - BEHIND
        )

    def confirm(self) -> None:
        if self._unconfirmed:
            self._memory.mark("sent_through", self._through)
            self._memory.drop_scans(self._through - self._scanner.kept_for)
            self._unconfirmed = False

    def check(self) -> str:
        try:
            return self._scanner.check()
        finally:
            self._scanner.close()

    def close(self) -> None:
        """The scanner closes its own session."""
