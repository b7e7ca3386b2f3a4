"""The published side of a model, and what it says of some rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trimtab.base.adapter import Inputs
from trimtab.base.arrays import Bools, Floats, Ints
from trimtab.base.readings import Label
from trimtab.base.rows import Predictions
from trimtab.base.snapshot import record
from trimtab.engine.history import Histories
from trimtab.inputs.knowledge import InputKnowledge
from trimtab.inputs.mending.mender import Mended
from trimtab.label_free.adapted import Adapted
from trimtab.output.ageing import Ageing
from trimtab.output.analyser import Calibration


@record("predictor")
class Predictor:
    """Everything that prediction needs. Each version of a model is one of these."""

    tags: tuple[str, ...]
    model: object = None
    """The adapter's model, which only the adapter looks into."""
    classes: tuple[Label, ...] = ()
    inputs: InputKnowledge | None = None
    half_width: float = np.nan
    """For a model that gives no interval of its own, on the scale that is fitted."""
    adapted: Adapted | None = None
    """The label-free model, while it answers in place of `model`."""
    rival: Adapted | None = None
    """The label-free model, while nothing has settled whether it or `model` is right."""
    calibration: Calibration | None = None
    ageing: Ageing | None = None


@dataclass(frozen=True, kw_only=True)
class Answer:
    predictions: Predictions
    histories: Histories
    answered: Ints
    """Which of the rows the rest describes: all but those of a stopped plant or without any reading."""
    readings: Floats
    """As they came, NaN where missing."""
    mended: Mended | None = None
    """None if no row is answered."""
    inputs: Inputs
    supervised: Floats
    """The supervised model's values or class numbers; NaN without a model."""
    members: NDArray[Any] | None = None
    half_width: Floats | float = np.nan
    """In the target's units."""
    loss: Floats | float = 0.0
    """What the half-width would be for faulty tags and overdue labels alone."""
    outside: Bools | None = None
    """Where the plant has gone somewhere that the lab has yet to bear out."""
    analyser_readings: Floats | None = None


def decide(probabilities: Floats) -> Floats:
    return np.where(np.isfinite(probabilities.sum(axis=1)), probabilities.argmax(axis=1), np.nan)
