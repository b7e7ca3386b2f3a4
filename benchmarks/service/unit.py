"""A process unit as its historian and its lab report it: 50 tags a minute, and ten qualities three times a day."""

import numpy as np
import orjson
import polars as pl
from scipy.signal import lfilter

from benchmarks.service.rig import Rig, minutes

TAGS = [f"21TI{100 + number}.PV" for number in range(50)]
QUALITIES = [f"Q{number}" for number in range(10)]
DAY, SHIFT = 1440, 480
_CAUSES, _INERTIA, _LAB_DELAY = 6, 0.98, 60


class Unit:
    def __init__(self, days: int) -> None:
        random = np.random.default_rng(0)
        shocks = random.normal(size=(days * DAY, _CAUSES))
        causes = lfilter([np.sqrt(1 - _INERTIA**2)], [1, -_INERTIA], shocks, axis=0)
        levels = 10 ** random.uniform(0, 3, len(TAGS))
        moves = causes @ random.normal(size=(_CAUSES, len(TAGS))) + 0.2 * random.normal(size=(len(causes), len(TAGS)))
        # Historians keep single precision. Every digit of it is noisy here, so the readings compress badly.
        self._readings = (levels * (1 + 0.01 * moves)).astype(np.float32)
        self._qualities = 50 + causes @ random.normal(size=(_CAUSES, len(QUALITIES)))
        self._qualities += 0.2 * random.normal(size=self._qualities.shape)

    def rows(self, first: int, count: int = 1) -> bytes:
        times, readings = minutes(np.arange(first, first + count)), self._readings[first : first + count]
        rows = [{"timestamp": at, **dict(zip(TAGS, row, strict=True))} for at, row in zip(times, readings, strict=True)]
        return orjson.dumps({"rows": rows}, option=orjson.OPT_SERIALIZE_NUMPY)

    def export(self, days: int) -> bytes:
        """As a historian writes it, with five digits to a reading."""
        times = pl.Series("timestamp", minutes(np.arange(days * DAY)))
        readings = pl.DataFrame(self._readings[: days * DAY].astype(np.float64), TAGS)
        return readings.select(times, pl.all().round_sig_figs(5)).write_csv().encode()

    def lab_history(self, days: int) -> bytes:
        """Three samples a day of the first quality, each reported an hour later."""
        rows = np.arange(SHIFT - _LAB_DELAY - 1, days * DAY, SHIFT)
        times = {"sampled_at": minutes(rows), "result_at": minutes(rows + _LAB_DELAY)}
        lines = {"sample_id": [f"S{row}" for row in rows], **times, "result": self._qualities[rows, 0].round(3)}
        return pl.DataFrame(lines).write_csv().encode()

    def lab_file(self, rows: range | list[int], qualities: int = 1, error: float = 0) -> bytes:
        lines = [
            f"S{row},{at},{quality},{value + error:.3f}"
            for row, at in zip(rows, minutes(np.array(rows)), strict=True)
            for quality, value in zip(QUALITIES[:qualities], self._qualities[row], strict=False)
        ]
        return "\n".join(["sample_id,sampled_at,analysis,result", *lines]).encode()

    def history(self, qualities: int = 1) -> list[tuple[str, bytes]]:
        """The first day, with enough lab results for a mature model. Each request is a route and its body."""
        return [("batches", self.rows(0, DAY)), ("labels", self.lab_file(range(0, DAY, 10), qualities))]

    def requests(self, first: int, count: int, size: int = 1, qualities: int = 1) -> list[tuple[str, bytes]]:
        """Rows in requests of `size`, and at the end of each shift the results of a sample taken an hour before."""
        found = []
        for start in range(first, first + count, size):
            found.append(("batches", self.rows(start, size)))
            if (end := start + size) // SHIFT > start // SHIFT:
                found.append(("labels", self.lab_file([end // SHIFT * SHIFT - _LAB_DELAY], qualities)))
        return found


def add_model(rig: Rig, name: str, quality: int = 0, **settings: object) -> None:
    config = {"task": "regression", "labels": {"analysis": QUALITIES[quality]}, **settings}
    rig.wire.send("PUT", name, orjson.dumps(config))


def send(rig: Rig, path: str, requests: list[tuple[str, bytes]]) -> None:
    for route, body in requests:
        rig.wire.send("POST", f"{path}/{route}", body)
