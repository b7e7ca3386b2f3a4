"""An online analyser: each new reading moves a bias on top of the model, and the lab corrects the analyser.

    value = model + (analyser - model, smoothed) + (lab - analyser, smoothed)

Both differences are taken at the row that the reading or the sample describes. Values are on the scale that is fitted.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from trimtab.base.arrays import Floats, Ints
from trimtab.base.evolving import replace
from trimtab.base.snapshot import record
from trimtab.base.window import Window

ROW, VALUE, RESIDUAL, FOLLOWS = range(4)
"""The columns of readings and of samples: the row described, the value, that less the model's value for the row, and
for a reading whether it came a usual cycle after the one before."""

_GAINS = np.array([0.3, 0.03, 0.1, 0.6, 1.0])
"""Each difference is smoothed with all of these, and the one that has lately foreseen it best is used."""
_SCORE_KEPT = 0.97
_SPIKE = 6
_REMEMBERED = 30
_ENOUGH = 5
_RECENT_READINGS, _KEPT_READINGS = 64, 5000
_MOST_ROWS = 10_000
_STUCK_CYCLES, _STUCK_ROWS, _FIRST_CYCLE = 3, 30, 500


def no_readings() -> Floats:
    return np.empty((0, 4))


@record("analyser.calibration")
class Calibration:
    """What the lab says of the analyser."""

    waiting: Floats = field(default_factory=no_readings)
    """Samples that the analyser has not reached yet. In place of `FOLLOWS` they have the tolerance."""
    labels: tuple[float, ...] = ()
    differences: tuple[float, ...] = ()
    origin: float = math.nan
    """The difference at first. Drift counts from there, or from zero after a calibration."""
    correction: float = 0.0
    aside: bool = False
    against: int = 0
    """The samples in a row that speak for setting it aside, or for taking it back."""

    def sampled(self, rows: Ints, labels: Floats, residuals: Floats, tolerances: Floats | None) -> "Calibration":
        recent = (*self.labels, *labels.tolist())[-_REMEMBERED:]
        if tolerances is None:
            low, high = np.percentile(recent, [16, 84])
            tolerances = np.full(len(rows), (high - low) / 2)
        waiting = np.vstack([self.waiting, np.column_stack([rows, labels, residuals, tolerances])])
        return replace(self, waiting=waiting[waiting[:, ROW].argsort(kind="stable")][-_RECENT_READINGS:], labels=recent)

    def compared(self, readings: Floats) -> "Calibration":
        """With the samples that lie between two readings."""
        due = self.waiting[:, ROW] <= (readings[-1, ROW] if len(readings) else -1)
        if not due.any():
            return self
        state = replace(self, waiting=self.waiting[~due])
        for row, label, residual, tolerance in self.waiting[due].tolist():
            after = int(readings[:, ROW].searchsorted(row))
            if readings[after, ROW] == row:
                state = state._judged(label - readings.item(after, VALUE), residual, tolerance)
            elif after and readings[after, FOLLOWS]:
                pair = readings[after - 1 : after + 1].T
                # The model, where there was one, accounts for how the process moved between the two readings.
                difference = residual - np.interp(row, pair[ROW], pair[RESIDUAL])
                if math.isnan(difference):
                    difference = label - np.interp(row, pair[ROW], pair[VALUE])
                state = state._judged(float(difference), residual, tolerance)
        return state

    def _judged(self, difference: float, residual: float, tolerance: float) -> "Calibration":
        if math.isnan(self.origin):
            first = (*self.differences, difference)
            middle = float(np.median(first))
            origin = middle if len(first) == _ENOUGH else math.nan
            return replace(self, differences=first, correction=middle, origin=origin)
        drift = min(abs(difference), abs(difference - self.origin))
        tolerance = max(tolerance, 4 * float(np.median(np.abs(np.diff(self.differences)))))
        if self.aside:
            against = self.against + 1 if drift <= tolerance / 2 else 0
            if against < 2:
                return replace(self, against=against)
            shifted = tuple(old - self.correction + difference for old in self.differences)
            return replace(self, aside=False, against=0, differences=shifted, correction=difference)
        if drift > tolerance:
            # One sample may be the lab's mistake, unless the model sides with it.
            aside = self.against > 0 or abs(residual) < abs(difference - self.correction) / 2
            return replace(self, aside=aside, against=0 if aside else 1)
        differences = (*self.differences, difference)[-_REMEMBERED:]
        smoother = Smoother.of(differences[0])
        for later in differences[1:]:
            smoother = smoother.after(later)
        return replace(self, differences=differences, correction=smoother.level, against=0)


@record("analyser.record")
class AnalyserRecord:
    """What a learning model keeps of its analyser: enough readings for a lab result that comes days late."""

    calibration: Calibration = field(default_factory=Calibration)
    readings: Window = field(default_factory=lambda: Window(_KEPT_READINGS))

    def after(self, calibration: Calibration, new: Floats) -> "AnalyserRecord":
        if self.readings.size:
            new = new[new[:, ROW] > self.readings.newest(1)[0, ROW]]
        readings = self.readings.extended(new) if len(new) else self.readings
        if len(calibration.waiting) and readings.size:
            calibration = calibration.compared(readings.newest())
        return AnalyserRecord(calibration=calibration, readings=readings)


@record("analyser.smoother")
class Smoother:
    levels: Floats
    scores: Floats
    """Fading means of the squared errors."""
    count: int

    @classmethod
    def of(cls, first: float) -> "Smoother":
        return cls(levels=np.full(len(_GAINS), first), scores=np.zeros(len(_GAINS)), count=1)

    @property
    def level(self) -> float:
        return self.levels.item(int(self.scores.argmin()))

    def is_surprised_by(self, value: float) -> bool:
        return self.count > 2 * _ENOUGH and (value - self.level) ** 2 > _SPIKE**2 * self.scores.min().item()

    def after(self, value: float) -> "Smoother":
        errors = value - self.levels
        scores = self.scores + max(1 - _SCORE_KEPT, 1 / self.count) * (errors**2 - self.scores)
        levels = self.levels + np.maximum(_GAINS, 1 / (self.count + 1)) * errors
        return Smoother(levels=levels, scores=scores, count=self.count + 1)


@record("analyser.tracking")
class Tracking:
    """What the rows so far say of the analyser."""

    last: float = math.nan
    unchanged: int = 0
    """The rows since a new reading."""
    cycles: tuple[int, ...] = ()
    readings: Floats = field(default_factory=no_readings)
    places: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    earlier: Floats = field(default_factory=lambda: np.empty((0, 3)))
    """The rows that a reading may still describe: number, the model's value, and `moved` at the time."""
    moved: float = 0.0
    """By how much new versions have moved the model in all. The bias makes up for it, so nothing counts twice."""
    smoother: Smoother | None = None
    surprised: bool = False

    @property
    def stuck(self) -> bool:
        return self.unchanged > _patience(self.cycles)


def _patience(cycles: tuple[int, ...]) -> int:
    return max(_STUCK_CYCLES * max(cycles), _STUCK_ROWS) if len(cycles) >= _ENOUGH else _FIRST_CYCLE


@dataclass(frozen=True)
class Tracked:
    tracking: Tracking
    biases: Floats
    """What to add to each row's value."""
    readings: Floats
    """The new ones."""


def track(
    state: Tracking, calibration: Calibration, readings: Floats, model: Floats, rows: Ints, places: Ints, delay: int
) -> Tracked:
    """`model` is NaN for a row without a value to trust. `delay` is from a row to the reading that describes it."""
    known = len(state.places)
    places = np.concatenate([state.places, places])
    earlier = np.vstack([state.earlier, np.column_stack([rows, model, np.full(len(rows), state.moved)])])
    described = _described(places, known, delay)
    last, unchanged, cycles, recent = state.last, state.unchanged, state.cycles, state.readings
    smoother, surprised, patience = state.smoother, state.surprised, _patience(cycles)
    calibration = calibration.compared(recent)
    biases, new = np.zeros(len(rows)), []
    for index, reading in enumerate(readings.tolist()):
        unchanged += 1
        if reading == reading and reading != last:
            follows = unchanged <= patience and last == last
            if last == last:
                cycles = (*cycles, min(unchanged, patience))[-_REMEMBERED:]
            last, unchanged, patience = reading, 0, _patience(cycles)
            row, value, moved = earlier[described[index]].tolist()
            if described[index] >= 0 and not (len(recent) and row <= recent[-1, ROW]):
                residual = reading - value + moved
                # One reading far from the others waits for the next.
                surprised = not surprised and smoother is not None and smoother.is_surprised_by(residual)
                if not surprised:
                    new.append([row, reading, reading - value, follows])
                    recent = np.vstack([recent[1 - _RECENT_READINGS :], new[-1]])
                    calibration = calibration.compared(recent)
                    if residual == residual:
                        smoother = smoother.after(residual) if smoother else Smoother.of(residual)
        if unchanged > patience:
            smoother = None
        if smoother is not None and not calibration.aside:
            biases[index] = smoother.level - state.moved + calibration.correction
    keep = max(int(places.searchsorted(places[-1] - delay, "right")) - 2, len(places) - _MOST_ROWS, 0)
    after = Tracking(
        last=last,
        unchanged=unchanged,
        cycles=cycles,
        readings=recent,
        places=places[keep:].copy(),
        earlier=earlier[keep:].copy(),
        moved=state.moved,
        smoother=smoother,
        surprised=surprised,
    )
    return Tracked(tracking=after, biases=biases, readings=np.array(new).reshape(-1, 4))


def _described(places: Ints, known: int, delay: int) -> list[int]:
    """For each new row, the index of the row one delay before it; -1 where that falls in a gap."""
    wanted = places[known:] - delay
    found = places.searchsorted(wanted, "right") - 1
    spacing = places[found] - places[np.maximum(found - 1, 0)]
    return list(np.where((found >= 0) & (wanted - places[found] <= 2 * spacing), found, -1).tolist())
