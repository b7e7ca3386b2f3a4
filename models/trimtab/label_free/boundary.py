"""Whether the boundary between the classes moves with their clusters.

Inputs alone cannot tell: clusters that drift across a specification look just like grades that drift. So the boundary
counts as moving only if the engineer says so, if the labels overlap as clusters do, or if the clusters trade places,
which a process that drifts across a limit does not do.
"""

from dataclasses import replace
from typing import Literal, Self

import numpy as np

from trimtab.base.arrays import Floats, Ints
from trimtab.base.snapshot import record
from trimtab.label_free.mixture import Space
from trimtab.label_free.overlap import Cut, cut_between_classes

Declared = Literal["unknown", "fixed", "moving"]
Doubt = Literal["fixed_limit", "looks_fixed", "undecided"]

_LEAST_CROSSING = 0.03
_MOST_COMMON_MOTION = 0.55


@record("label-free-boundary")
class Boundary:
    declared: Declared
    cut: Cut
    space: Space
    origins: Floats
    """(classes, d): where each class was in the labelled window."""
    places: Floats
    """Where the adapted model has lately found it."""
    crossed: Floats
    """The smoothed share of each class's rows that the unadapted model would give to another."""
    traded: bool = False

    @classmethod
    def start(cls, declared: Declared, x: Floats, y: Ints, classes: int) -> Self:
        space, members = Space.of(x), np.eye(classes)[y]
        origins = (space.points(x) @ members / np.maximum(members.sum(axis=0), 1)).T.copy()
        cut = cut_between_classes(x, y, classes) if declared == "unknown" else "unclear"
        return cls(declared=declared, cut=cut, space=space, origins=origins, places=origins, crossed=np.zeros(classes))

    def after(self, x: Floats, adapted: Floats, unadapted: Floats, gain: float) -> Self:
        """Take in a block, with the adapted model's probabilities for it and the unadapted model's scores."""
        if self.doubt != "undecided":
            return self
        now = adapted.argmax(axis=1)
        members = now[:, None] == np.arange(len(self.origins))
        counts = members.sum(axis=0)
        shares, gains = members / np.maximum(counts, 1), gain * (counts > 0)
        places = self.places + gains[:, None] * ((self.space.points(x) @ shares).T - self.places)
        crossed = self.crossed + gains * ((now != unadapted.argmax(axis=1)) @ shares - self.crossed)
        moves = places - self.origins
        common, typical = np.square(moves.mean(axis=0)).sum(), np.square(moves).sum(axis=1).mean()
        traded = crossed.min() > _LEAST_CROSSING and common < _MOST_COMMON_MOTION**2 * typical
        return replace(self, places=places, crossed=crossed, traded=bool(traded))

    @property
    def doubt(self) -> Doubt | None:
        """Why following the clusters could do harm; None if the boundary is taken to move."""
        if self.declared != "unknown":
            return "fixed_limit" if self.declared == "fixed" else None
        if self.cut == "clean":
            return "looks_fixed"
        return None if self.cut == "overlapping" or self.traded else "undecided"
