"""From a regressor's values to those that are served: the analyser's bias, then the ramp.

Both follow the rows, not the labels, so their state travels with a model's histories. It finds out by itself that
the version has changed, by having the model predict the last sane row again.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from trimtab.base.adapter import Inputs
from trimtab.base.arrays import Bools, Floats, Ints
from trimtab.base.config import STEADY, ModelConfig, micros
from trimtab.base.evolving import replace
from trimtab.base.logarithms import from_log, to_log
from trimtab.base.snapshot import record
from trimtab.base.trace import take_inputs
from trimtab.output.analyser import Calibration, Tracking, track
from trimtab.output.ramp import Ramp

_ROUNDING = 1e-13


@record("output")
class Output:
    """How the last rows were served."""

    served: float = np.nan
    """For the last sane row, in the target's units."""
    design: tuple[str, ...] = ()
    """The algorithm, scale, analyser and inputs that the rest belongs to."""
    anchor: Inputs | None = None
    """The last sane row."""
    at_anchor: float = np.nan
    """The model's own value for it. This and the bias are on the scale that is fitted."""
    bias: float = 0.0
    """The analyser's."""
    ramp: Ramp | None = None
    tracking: Tracking | None = None


@dataclass(frozen=True)
class Values:
    """What the model said of some rows."""

    values: Floats
    good: Bools
    """Where nothing is in doubt."""
    sane: Bools
    """Where there is a value and no wild reading, at which two versions could differ by any amount."""
    inputs: Inputs
    places: Ints
    timestamped: bool
    analyser: Floats | None
    design: tuple[str, ...]
    again: Callable[[Inputs], Floats] | None
    """The model's values for other rows; None without a model."""


class OutputStage:
    def __init__(self, config: ModelConfig, bounds: tuple[float, float], categories: tuple[str, ...]) -> None:
        self.log, self._bounds = config.transform == "log", bounds
        self._ramp = None
        if config.algorithm == STEADY:
            rows, step = config.params["ramp"], config.params["bias_step"]
            self._ramp = Ramp(rows=rows, most=np.inf if step is None else step / rows)
        analyser = config.analyser
        self._delay = micros(analyser.dead_time) + micros(config.labels.dead_time) if analyser else 0
        self._tolerance = analyser.tolerance if analyser else None
        self.active = self._ramp is not None or analyser is not None
        design = config.model_dump(mode="json", include={"algorithm", "transform", "analyser"})
        self._design = (*(f"{key}={value}" for key, value in design.items()), *categories)

    def fitted(self, values: Floats) -> Floats:
        return to_log(values) if self.log else values

    def is_idle(self, before: Output) -> bool:
        """Whether the model's values are served as they are."""
        return not self.active and before.ramp is None

    def sampled(self, calibration: Calibration, rows: Ints, labels: Floats, predicted: Floats) -> Calibration:
        """With lab results, and the model's own values for their rows."""
        tolerances = None
        if self._tolerance is not None:
            tolerances = self.fitted(labels + self._tolerance) - self.fitted(labels)
        return calibration.sampled(rows, self.fitted(labels), self.fitted(labels) - self.fitted(predicted), tolerances)

    def serve(self, before: Output, raw: Values, calibration: Calibration) -> tuple[Output, Floats, Floats | None]:
        """The next state, the values to serve, and the analyser's new readings."""
        sane = np.flatnonzero(raw.sane)
        values, design = self.fitted(raw.values), (*self._design, *raw.design)
        if before.design != design:
            before = Output(served=before.served, design=design, ramp=before.ramp and replace(before.ramp, left=0.0))
        jump, tracked, biases = self._jump(before, raw), None, np.zeros(len(values))
        if raw.analyser is not None:
            tracking = before.tracking or Tracking()
            tracked = track(
                replace(tracking, moved=tracking.moved + jump),
                calibration,
                readings=self.fitted(raw.analyser),
                model=np.where(raw.good, values, np.nan),
                rows=raw.inputs.rows,
                places=raw.places,
                delay=self._delay * raw.timestamped,
            )
            biases = tracked.biases
        moves = np.diff(biases, prepend=before.bias - jump)
        ramp, served = self._ramped(before, values + biases, moves, sane)
        served = from_log(served) if self.log else served

        tracking_after = tracked.tracking if tracked else None
        after = replace(
            before, at_anchor=before.at_anchor + jump, bias=biases.item(-1), ramp=ramp, tracking=tracking_after
        )
        if len(sane):
            anchor = take_inputs(raw.inputs, sane[-1:])
            after = replace(after, served=served.item(sane[-1]), anchor=anchor, at_anchor=values.item(sane[-1]))
        return after, served, tracked.readings if tracked else None

    def _ramped(self, before: Output, values: Floats, moves: Floats, sane: Ints) -> tuple[Ramp | None, Floats]:
        """An algorithm that takes over from `steady` is ramped in by the old settings, and then left alone."""
        if (ramp := self._ramp or before.ramp) is None:
            return None, values
        if before.ramp is not None:
            ramp = replace(ramp, left=before.ramp.left, pace=before.ramp.pace)
        moves = np.where((np.abs(moves) > _ROUNDING * np.abs(values)) & (self._ramp is not None), moves, 0.0)
        if before.anchor is None:
            moves[: sane[0] if len(sane) else None] = 0
            if len(sane):
                # The two versions have no row in common, so the new one starts from the last value that was served.
                last = self.fitted(np.clip([before.served], *self._bounds)).item()
                moves[sane[0]] = np.nan_to_num(values[sane[0]] - last)
        ramp, added = ramp.spread(values, moves, self.log)
        handed_over = self._ramp is None and not ramp.left and (before.anchor is not None or len(sane))
        return None if handed_over else ramp, values + added

    def _jump(self, before: Output, raw: Values) -> float:
        """By how much a new version differs from the last."""
        if before.anchor is None or raw.again is None:
            return 0.0
        jump = self.fitted(raw.again(before.anchor)).item() - before.at_anchor
        return jump if abs(jump) > _ROUNDING * abs(before.at_anchor) else 0.0
