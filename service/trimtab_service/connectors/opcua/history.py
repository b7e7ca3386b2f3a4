"""The scans that were missed, from a server's history. What it cannot vouch for is null."""

import re
from collections import deque
from collections.abc import Mapping
from typing import Any

from asyncua import ua

from trimtab_service.connectors import clock
from trimtab_service.connectors.errors import ConnectorError
from trimtab_service.connectors.opcua.session import Session, is_good, reading_of
from trimtab_service.times import micros_of

Scan = tuple[int, dict[str, object]]
PAGE_VALUES, _PAGE_SCANS = 1000, 2000
_Stored = list[tuple[int, object]]
_MILLISECOND = 1000
_REFUSALS = re.compile("Unsupported|NotSupported|NotImplemented|AccessDenied|OperationInvalid|License")


class NoHistoryError(ConnectorError):
    """The server refuses to read any history, and would do so again."""


class Gap:
    """Walks from the last scan towards the present. Each scan takes what a poll would have read."""

    def __init__(self, session: Session, nodes: Mapping[str, Any], kept: set[str], last: Scan, every: int) -> None:
        """`kept` are the tags that have a history."""
        self._session, self._every, self._at = session, every, last[0]
        self._nodes = {tag: node for tag, node in nodes.items() if tag in kept}
        (started,) = session.read([ua.NodeId(ua.ObjectIds.Server_ServerStatus_StartTime)])
        self._started = micros_of(started.Value.Value) if started.Value.Value else 0
        self._alive = last[0] if any(value is not None for value in last[1].values()) else 0
        """The last sign of life before the server started."""
        self._held: dict[str, object] = dict.fromkeys(nodes)
        for tag in self._nodes:
            # The last poll proves nothing: a history that has overflowed looks like a steady tag.
            before = self._stored(tag, self._at, 0, 1)[0]
            if before and before[0][0] <= self._at:
                self._held[tag] = before[0][1]
                self._alive = max(self._alive, before[0][0])

    def next_scans(self, until: int) -> list[Scan]:
        # A read leaves out its end time.
        pages = {tag: self._stored(tag, self._at, until + _MILLISECOND, PAGE_VALUES) for tag in self._nodes}
        # Past the first tag that was cut off, that tag would look steady.
        end = min([until, *(values[-1][0] for values, is_cut in pages.values() if is_cut)])
        if end <= self._at:
            raise ConnectorError(f"A tag's history does not get past {clock.shown(self._at)}.")
        stored = [(time, tag, value) for tag, (values, _) in pages.items() for time, value in values if time <= end]
        self._alive = max([self._alive, *(time for time, _, _ in stored if time < self._started)])
        changes = deque(sorted(stored, key=lambda change: change[0]))
        down = self._alive + self._every
        scans: list[Scan] = []
        time = self._at - self._at % self._every + self._every
        while time <= end and len(scans) < _PAGE_SCANS:
            self._apply(changes, time)
            if down <= time < self._started:
                self._held = dict.fromkeys(self._held)
            scans.append((time, dict(self._held)))
            time += self._every
            if all(value is None for value in self._held.values()):
                # One null stands for all that follow it.
                resumes = changes[0][0] if changes else end
                time = max(time, resumes - resumes % self._every)
        self._at = scans[-1][0] if time <= end else end
        self._apply(changes, self._at)
        return scans

    def _apply(self, changes: deque[tuple[int, str, object]], through: int) -> None:
        while changes and changes[0][0] <= through:
            _, tag, self._held[tag] = changes.popleft()

    def _stored(self, tag: str, start: int, end: int, most: int) -> tuple[_Stored, bool]:
        """Values from `start` towards `end`, and whether they stop short of it."""
        details = ua.ReadRawModifiedDetails(
            IsReadModified=False,
            StartTime=clock.moment_of(start),
            EndTime=clock.moment_of(end),
            NumValuesPerNode=most,
            ReturnBounds=False,
        )
        values: _Stored = []
        point = None
        while True:
            result = self._ask(tag, details, point)
            if not is_good(result) and result.StatusCode.name != "BadNoData":
                # A refusal of this tag is no reason to give up the others.
                return [(start + 1, None)], False
            for found in getattr(result.HistoryData, "DataValues", None) or ():
                if moment := found.SourceTimestamp or found.ServerTimestamp:
                    values.append((micros_of(moment), reading_of(found)))
            if not (point := result.ContinuationPoint) or len(values) >= most:
                break
        if point:
            # A server has only a few of these.
            self._ask(tag, details, point, release=True)
        # Some servers stop at `most` without a continuation point.
        return values, len(values) >= most

    def _ask(self, tag: str, details: Any, point: bytes | None, *, release: bool = False) -> Any:
        request = ua.HistoryReadParameters(
            HistoryReadDetails=details,
            TimestampsToReturn=ua.TimestampsToReturn.Source,
            ReleaseContinuationPoints=release,
            NodesToRead=[ua.HistoryReadValueId(NodeId=self._nodes[tag], ContinuationPoint=point)],
        )
        return self._session.run(self._history_read(request))

    async def _history_read(self, request: Any) -> Any:
        try:
            return (await self._session.client.uaclient.history_read(request))[0]
        except ua.UaStatusCodeError as error:
            if _REFUSALS.search(name := ua.StatusCode(error.code).name):
                raise NoHistoryError(f"The server refuses to read its history ({name}).") from None
            raise
