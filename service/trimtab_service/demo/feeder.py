"""Plays historian and lab for the simulated plant: three hours of history at once, then a row every two seconds."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from trimtab_service.client import Client
from trimtab_service.demo.plant import CYCLE, Plant

SOFT_SENSOR, SABLE, CLASSIFIER = "simulated-conversion", "simulated-conversion-sable", "simulated-grade"
_CONVERSION = {"task": "regression", "target": "conversion", "units": "%"}
_MODELS: dict[str, dict[str, Any]] = {
    SOFT_SENSOR: {**_CONVERSION, "spec": {"low": 68}, "labels": {"dead_time": "1m", "precision": 0.15}},
    SABLE: {**_CONVERSION, "algorithm": "sable"},
    CLASSIFIER: {"task": "classification", "target": "grade", "label_free": {"boundary": "moving"}},
}
_STEP = timedelta(seconds=2)
_HISTORY_ROWS, _ROWS_A_REQUEST = 5400, 50
_LAB_EVERY, _LAB_DELAY, _SLIPPED_DECIMAL = 25, 15, 4500
_DEAD_TIME = 30
"""The rows that the product takes to reach the sample point."""
FAILING_TAG = "TI102 inlet"
FAILURE, _FAILURE_EVERY = range(30, 75), 450
"""The live rows in which the soft sensor's thermocouple reads 0: after a minute, and then every quarter of an hour."""
_LAB_AWAY = range(-75, 60)


class Feeder:
    def __init__(self, client: Client, history_rows: int = _HISTORY_ROWS) -> None:
        self._client, self._plant, self._history_rows = client, Plant(), history_rows
        self._start = datetime.now(UTC).replace(microsecond=0) - history_rows * _STEP
        self._rows = 0
        self._at_the_lab: list[tuple[int, dict[str, Any]]] = []

    def load_history(self, progress: Callable[[int, int], None]) -> None:
        for name, config in _MODELS.items():
            self._client.create(name, config)
        while self._rows < self._history_rows:
            self.send(_ROWS_A_REQUEST)
            for name in _MODELS:
                self._client.status(name, wait=60)
            progress(self._rows, self._history_rows)

    def follow_the_clock(self) -> None:
        while True:
            if (due := (datetime.now(UTC) - self._start) // _STEP - self._rows) > 0:
                self.send(min(due, _ROWS_A_REQUEST))
            time.sleep(0.2)

    def send(self, count: int) -> None:
        batches: dict[str, list[dict[str, Any]]] = {name: [] for name in _MODELS}
        for row in range(self._rows, self._rows + count):
            moment, stamp = self._plant.step(), {"timestamp": self._start + row * _STEP}
            measured = round(moment.conversion + self._plant.noise(0.15), 2)
            live_row = row - self._history_rows
            has_failed = live_row >= 0 and live_row % _FAILURE_EVERY in FAILURE
            batches[SOFT_SENSOR].append(stamp | moment.reactor | ({FAILING_TAG: 0.0} if has_failed else {}))
            # SABLE's plant has an analyser and a drifting thermocouple; the soft sensor's has only the lab.
            batches[SABLE].append({**stamp, **moment.reactor, **moment.drifted, "conversion": measured})
            batches[CLASSIFIER].append({**stamp, **moment.product, "grade": moment.grade})
            lab_is_away = live_row >= _LAB_AWAY.start and (live_row - _LAB_AWAY.start) % _FAILURE_EVERY < len(_LAB_AWAY)
            if row % _LAB_EVERY == 0 and not lab_is_away:
                value = measured / 10 if row % CYCLE == _SLIPPED_DECIMAL else measured
                sample = {"timestamp": self._start + (row + _DEAD_TIME) * _STEP, "sample_id": f"S{row}"}
                self._at_the_lab.append((row + _DEAD_TIME + _LAB_DELAY, sample | {"value": round(value, 3)}))
        self._rows += count
        for name, rows in batches.items():
            self._client.predict(name, rows)
        if reported := [result for ready, result in self._at_the_lab if ready < self._rows]:
            self._client.label(SOFT_SENSOR, reported)
            del self._at_the_lab[: len(reported)]
