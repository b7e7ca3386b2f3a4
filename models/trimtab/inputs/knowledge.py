"""All that a version of a model knows about its inputs."""

import numpy as np

from trimtab.base.arrays import Floats
from trimtab.base.snapshot import record
from trimtab.inputs.model import InputModel


@record("inputs.sensitivity")
class Sensitivity:
    gains: Floats
    """How far one unit of each tag moves the prediction: in the target's units, or as a probability."""
    lags: Floats
    tails: Floats
    """(tags, lags): the share of a tag's gain that comes from readings at least that many rows old."""
    yardstick: float
    """The move that matters, while the model has no interval to go by."""


@record("inputs.rulings")
class Rulings:
    """What the lab has said of each tag."""

    confirmed: Floats
    cleared: Floats
    """The newest row at which it sided against the tag's readings, and with them; -1 for none."""
    count: int = 0

    @classmethod
    def none(cls, tags: int) -> "Rulings":
        return cls(confirmed=np.full(tags, -1.0), cleared=np.full(tags, -1.0))


@record("inputs.knowledge")
class InputKnowledge:
    model: InputModel
    rulings: Rulings
    learned_without: Floats
    """How many recent labels were learned while each tag was mended. The model's own interval then allows for it."""
    sensitivity: Sensitivity | None = None
    usual_half_width: float = np.nan
    """Lately, on rows that no fault had widened."""
    labelled_range: Floats | None = None
    """(2, tags): the lowest and highest readings that a label has come with."""
    labels: int = 0
    """How many labels there were, allowing for those that lay close together."""
    lab_due: int = 0
    """After this row, the lab counts as away."""

    @property
    def yardstick(self) -> float:
        if self.sensitivity is None:
            return np.inf
        return self.usual_half_width if self.usual_half_width > 0 else self.sensitivity.yardstick
