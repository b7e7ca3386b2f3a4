"""How a source or sink is doing, for the log and for Prometheus."""

import logging
import math
import time
from collections.abc import Iterable, Iterator, Sequence

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from trimtab.base.config import SECOND
from trimtab.base.errors import Notice
from trimtab_service.connectors import clock
from trimtab_service.connectors.errors import ConnectorError
from trimtab_service.connectors.secrets import redacted

logger = logging.getLogger("trimtab_service.connect")
_REPEAT_SECONDS, _PROGRESS_SECONDS = 600, 5
# Sending again is how the connector makes sure.
_EXPECTED = ("repeated_row", "repeated_label")


class Report:
    def __init__(self, role: str, name: str, unit: str) -> None:
        self.role, self.name, self.unit = role, name, unit
        self.count = self.errors = self.warnings = self.set_aside = 0
        self.newest: int | None = None
        self.named_at = 0.0
        self.failures: dict[object, str] = {}
        """What is wrong now, for each job of this source or sink."""
        self._started_at = clock.now()
        self._behind_from: int | None = None
        self._said_at: dict[str, float] = {}

    def __str__(self) -> str:
        return f"{self.role} {self.name}"

    @property
    def lag_seconds(self) -> float:
        return max(clock.now() - (self.newest or self._started_at), 0) / SECOND

    def moved(self, count: int, first: int, last: int, *, behind: bool = False) -> None:
        self.count += count
        self.newest = max(self.newest or last, last)
        if not behind:
            return
        self._behind_from = first if self._behind_from is None else self._behind_from
        if self._is_due("progress", _PROGRESS_SECONDS):
            share = (last - self._behind_from) / max(clock.now() - self._behind_from, 1)
            self.say(f"Catching up, at {clock.shown(last)}: {self.count:,} {self.unit}, {share:.0%} of the way to now.")

    def caught_up(self) -> None:
        if self._behind_from is not None:
            self._behind_from = None
            self.say(f"Caught up, after {self.count:,} {self.unit}.")

    def failed(self, job: object, message: str) -> None:
        self.errors += 1
        is_new, self.failures[job] = self.failures.get(job) != message, message
        if self._is_due("failure", 0 if is_new else _REPEAT_SECONDS):
            self.say(message, logging.ERROR)

    def worked(self, job: object) -> None:
        if self.failures.pop(job, None) and not self.failures:
            self.say("Working again.")

    def warn(self, code: str, message: str, count: int = 1) -> None:
        self.warnings += count
        if self._is_due(code, _REPEAT_SECONDS):
            self.say(message, logging.WARNING)

    def warn_of(self, notices: Iterable[Notice]) -> None:
        for notice in notices:
            if notice["code"] not in _EXPECTED:
                self.warn(notice["code"], notice["message"], notice["count"])

    def say(self, message: str, level: int = logging.INFO) -> None:
        logger.log(level, "%s: %s", self, redacted(message))

    def _is_due(self, topic: str, seconds: float) -> bool:
        if is_due := time.monotonic() - self._said_at.get(topic, -math.inf) >= seconds:
            self._said_at[topic] = time.monotonic()
        return is_due


class _Collector:
    def __init__(self, reports: Sequence[Report]) -> None:
        self._reports = reports

    def collect(self) -> Iterator[Metric]:
        families = (
            (GaugeMetricFamily, "up", "0 while a source or sink is failing.", lambda each: not each.failures),
            (GaugeMetricFamily, "lag_seconds", "Age of the newest thing moved.", lambda each: each.lag_seconds),
            (CounterMetricFamily, "moved", "Rows, results, files or predictions moved.", lambda each: each.count),
            (CounterMetricFamily, "errors", "Attempts that failed.", lambda each: each.errors),
            (CounterMetricFamily, "warnings", "Things that were dropped or assumed.", lambda each: each.warnings),
            (CounterMetricFamily, "files_set_aside", "Files that were refused.", lambda each: each.set_aside),
        )
        for kind, name, meaning, value in families:
            family = kind(f"trimtab_connector_{name}", meaning, labels=("role", "name"))
            for report in self._reports:
                family.add_metric((report.role, report.name), float(value(report)))
            yield family


def serve_metrics(address: str, reports: Sequence[Report]) -> None:
    host, _, port = address.rpartition(":")
    registry = CollectorRegistry()
    registry.register(_Collector(reports))
    try:
        start_http_server(int(port), host.strip("[]"), registry)
    except OSError as error:
        raise ConnectorError(f"`metrics`: cannot listen on {address} ({error.strerror}).") from None
