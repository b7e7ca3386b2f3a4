"""An adapted model running beside the supervised one, from one labelled window."""

from dataclasses import replace
from typing import Self

import numpy as np

from trimtab.base.arrays import Floats, Ints
from trimtab.base.ranges import without_wild
from trimtab.base.recent import Recent
from trimtab.base.snapshot import record
from trimtab.label_free import drift
from trimtab.label_free.adapted import Adapted, Follower
from trimtab.label_free.boundary import Boundary, Declared
from trimtab.label_free.guard import Evidence, Guard
from trimtab.label_free.pointwise import Pointwise
from trimtab.label_free.tracker import BLOCK, Tracker


@record("label-free-shadow")
class Shadow:
    follower: Follower
    model: Adapted
    guard: Guard
    evidence: Evidence
    block: int
    """The rows in a step of the follower."""
    batch: int
    """The rows in a measurement of drift."""
    measured: Adapted
    """The model when drift was last measured."""
    recent: Recent
    rows: int = 0

    @classmethod
    def start(cls, method: str, x: Floats, y: Ints, classes: int, batch: int, declared: Declared) -> Self:
        x = without_wild(x)
        follower = Tracker.start(x, y, classes) if method == "tracker" else Pointwise.start(x, y, classes)
        boundary = Boundary.start(declared, x, y, classes)
        model, guard = follower.model(), Guard.start(y, classes, follower.unsupervised_classes(x), boundary)
        return cls(follower, model, guard, Evidence(), BLOCK if method == "tracker" else batch, batch, model, Recent())

    @property
    def room(self) -> int:
        """The most rows that `after` takes at once: nothing changes before the last of them."""
        return min(self.block - self.rows % self.block, self.batch - self.rows % self.batch)

    def after(self, x: Floats) -> tuple[Self, drift.Drift | None]:
        follower, model, guard, evidence, measured = self.follower, self.model, self.guard, self.evidence, self.measured
        recent, rows, moved = self.recent.add(x, keep=self.batch), self.rows + len(x), None
        if rows % self.block == 0:
            (block,), classes = recent.newest(self.block), len(guard.counts)
            guard = guard.watched(block, model.log_joint(block), follower.unadapted().widened(classes).log_joint(block))
            if guard.lost and not self.guard.lost and evidence.favours == "adapted":
                evidence = Evidence()  # Those labels were about the time before it lost the classes.
            follower = follower.step(block)
            model = follower.model().widened(classes)
        if rows % self.batch == 0:
            (batch,) = recent.newest(self.batch)
            moved, measured = drift.between(measured.log_joint(batch), model.log_joint(batch)), model
        return type(self)(follower, model, guard, evidence, self.block, self.batch, measured, recent, rows), moved

    def judged(self, y: Ints, classes: int, supervised: Floats, adapted: Floats) -> Self:
        """Take in labels, as evidence only."""
        guard = self.guard
        if classes > len(guard.counts):
            guard = replace(guard, counts=np.pad(guard.counts, (0, classes - len(guard.counts))))
        return replace(
            self,
            model=self.model.widened(classes),
            measured=self.measured.widened(classes),
            guard=guard,
            evidence=self.evidence.after(y, supervised, adapted),
        )
