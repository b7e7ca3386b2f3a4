"""A simulated distillation column, whose dead time, lag and true product quality are known.

It has 40 tags, half of them from other units, and gives a row a minute. The quality answers to six operating
conditions after a dead time and a first-order lag, bends a little, and drifts as the trays foul, which no tag shows.
"""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from trimtab.base.arrays import Floats, Ints
from trimtab.base.readings import LabResult, Table

MINUTE = 60_000_000
START = 1_735_689_600_000_000
ROWS_A_DAY = 1440
DEAD_TIME, LAG = 90, 25
LAB_EVERY, LAB_DELAY, LAB_NOISE = 480, 120, 0.15

CONDITIONS = ("REFLUX", "FEED", "STEAM", "PRESSURE", "FEED_TEMP", "FEED_DENSITY")
TAGS = (*CONDITIONS, *(f"TRAY_{tray:02}" for tray in range(1, 15)), *(f"OTHER_{tag:02}" for tag in range(1, 21)))
NOMINAL_QUALITY = 12.0
REFLUX_GAIN = -1.2
"""What a lasting move of 1 does to the quality, in the end."""

_GAINS = np.array([REFLUX_GAIN, 1.0, -0.9, 0.5, -0.4, 0.7])
_CONDITION_MINUTES = (120, 200, 90, 150, 300, 240)
_FOULING_MINUTES, _FOULING = 20 * ROWS_A_DAY, 0.5
_TRAY_LAG, _SENSOR_NOISE = 5, 0.1


class _Lags:
    """First-order lags, one for each column, that go on from one call to the next."""

    def __init__(self, minutes: Floats, start: Floats) -> None:
        self.kept, self.last = np.exp(-1 / minutes), start

    def follow(self, inputs: Floats) -> Floats:
        if len(inputs) == 1:
            outputs = self.kept * self.last + (1 - self.kept) * inputs
        else:
            lags = zip(self.kept, self.last, inputs.T, strict=True)
            outputs = np.column_stack([lfilter([1 - a], [1, -a], u, zi=[a * last])[0] for a, last, u in lags])
        self.last = outputs[-1]
        return outputs

    def wander(self, shocks: Floats) -> Floats:
        """Standard normal shocks to slow signals of unit variance."""
        return self.follow(shocks * np.sqrt((1 + self.kept) / (1 - self.kept)))


class Column:
    """The plant as it runs. A seed gives the same disturbances however it is stepped, and whatever moves are made."""

    def __init__(self, seed: int = 0, dead_time: int = DEAD_TIME, lag: float = LAG) -> None:
        self.dead_time = dead_time
        """In rows. It may be changed between steps, up to a day."""
        self._random = random = np.random.default_rng(seed)
        minutes = np.array([*_CONDITION_MINUTES, *random.uniform(30, 2000, 20), _FOULING_MINUTES])
        self._disturbances = _Lags(minutes, random.normal(size=len(minutes)))
        self._mixing = random.normal(size=(len(CONDITIONS), 14)) / np.sqrt(len(CONDITIONS))
        self._trays, self._product = _Lags(np.full(14, _TRAY_LAG), np.zeros(14)), _Lags(np.array([lag]), np.zeros(1))
        self._levels, self._spans = random.uniform(50, 400, len(TAGS)), random.uniform(0.5, 5, len(TAGS))
        self._in_transit = np.zeros(ROWS_A_DAY)

    @property
    def scales(self) -> tuple[Floats, Floats]:
        """Each tag's level, and what a move of 1 is in its units."""
        return self._levels, self._spans

    def step(self, move: float = 0.0) -> tuple[Floats, float]:
        """One minute, with the reflux `move` above what it would be: the readings, and the true quality."""
        readings, quality = self.run(np.array([move]))
        return readings[0], quality.item()

    def run(self, moves: Floats) -> tuple[Floats, Floats]:
        """`step` for each of `moves`."""
        shocks, noise = np.split(self._random.normal(size=(len(moves), 27 + len(TAGS))), [27], axis=1)
        conditions, others, fouling = np.split(self._disturbances.wander(shocks), [6, 26], axis=1)
        conditions = conditions + np.outer(moves, np.eye(6)[0])
        signals = np.hstack([conditions, self._trays.follow(conditions @ self._mixing), others])
        feed, steam = conditions[:, 1], conditions[:, 2]
        settled = np.concatenate([self._in_transit, conditions @ _GAINS + 0.12 * feed**2 - 0.1 * feed * steam])
        self._in_transit = settled[-ROWS_A_DAY:]
        arriving = settled[ROWS_A_DAY - self.dead_time :][: len(moves)]
        quality = NOMINAL_QUALITY + self._product.follow(arriving[:, None]) + _FOULING * fouling
        return self._levels + self._spans * (signals + _SENSOR_NOISE * noise), quality[:, 0]


def local_gains(conditions: Floats) -> Floats:
    feed, steam = conditions[1], conditions[2]
    return _GAINS + np.array([0, 0.24 * feed - 0.1 * steam, -0.1 * feed, 0, 0, 0])


@dataclass(frozen=True)
class Record:
    """What the historian and the lab have, and the truth that neither has."""

    readings: Table
    lab: list[LabResult]
    truth: Floats


def times_of(rows: Ints) -> Ints:
    return START + MINUTE * rows


def lab_results(truth: Floats, seed: int = 0) -> list[LabResult]:
    """Three samples a day, each reported two hours later with the lab's own error."""
    rows = np.arange(LAB_EVERY - 1, len(truth), LAB_EVERY)
    values = truth[rows] + np.random.default_rng([seed, 1]).normal(0, LAB_NOISE, len(rows))
    return [
        LabResult(value, sampled_at=sampled, result_at=sampled + LAB_DELAY * MINUTE)
        for value, sampled in zip(values.tolist(), times_of(rows).tolist(), strict=True)
    ]


def simulate(days: int = 60, seed: int = 0, dead_time: int = DEAD_TIME, lag: float = LAG) -> Record:
    """Open-loop operation, ready for `backtest(config, record.readings, lab=record.lab)`."""
    values, truth = Column(seed, dead_time, lag).run(np.zeros(days * ROWS_A_DAY))
    return Record(Table(TAGS, values, times_of(np.arange(len(truth)))), lab_results(truth, seed), truth)
