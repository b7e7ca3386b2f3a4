"""Where an expert is competent: for each latent score, a table over (score, target) of how well it did there."""

from dataclasses import dataclass

import numpy as np

from trimtab.algorithms.sable import grid
from trimtab.base.arrays import Floats
from trimtab.base.snapshot import record


@dataclass(frozen=True)
class Evidence:
    """How an expert did on a batch."""

    points: Floats
    """(L + 1, n) each row's latent scores, then its target."""
    merit: Floats
    """(n,) 1 for an exact prediction, falling to 0."""
    widths: Floats
    """(L + 1,) the kernels' standard deviations."""

    def kernels(self, places: Floats) -> tuple[Floats, Floats]:
        """Each row's kernel at some places on the score axes, and on the target's axis times the row's merit."""
        kernels = np.exp(grid.log_kernels(places, self.points, self.widths))
        return kernels[:-1], kernels[-1] * self.merit


@record("sable.descriptor")
class Descriptor:
    axes: Floats
    """(L + 1, G) ascending grid points: an axis for each latent score, then the target's."""
    tables: Floats
    """(L, G, G) competence by (score, target)."""

    def at(self, points: Floats) -> Floats:
        """(L, n) each table at the grid point nearest to each point."""
        return grid.read(self.tables, self.axes, points, 1.0)

    def plus(self, other: "Descriptor") -> "Descriptor":
        axes, tables = grid.join(self.axes, other.axes), np.zeros_like(self.tables)
        for part in (self, other):
            grid.add_moved(tables, axes, part.tables, part.axes, 1.0)
        return Descriptor(axes, tables)

    def transposed(self) -> "Descriptor":
        return Descriptor(self.axes, np.ascontiguousarray(self.tables.transpose(0, 2, 1)))


def describe(evidence: Evidence, size: int) -> Descriptor:
    """An expert's first descriptor, on a grid of `size` by `size` points."""
    axes = grid.span(evidence.points, evidence.widths, size)
    scores, targets = evidence.kernels(axes)
    return Descriptor(axes, scores @ targets.T)


class Revision:
    """A descriptor with a batch blended in. A fold reads only a few cells, so the tables are built only on demand."""

    def __init__(self, old: Descriptor, evidence: Evidence, memory: float) -> None:
        self.old = old
        self.evidence = evidence
        self.memory = memory
        self.axes = grid.join(old.axes, grid.span(evidence.points, evidence.widths, old.axes.shape[1]))

    def at(self, points: Floats) -> Floats:
        _, places = grid.nearest(self.axes, points)
        scores, targets = self.evidence.kernels(places)
        remembered = grid.read(self.old.tables, self.old.axes, places, 0.0)
        return np.asarray((1 - self.memory) * np.vecdot(scores, targets) + self.memory * remembered)

    def built(self) -> Descriptor:
        scores, targets = self.evidence.kernels(self.axes)
        tables = scores @ ((1 - self.memory) * targets).T
        if self.memory:
            grid.add_moved(tables, self.axes, self.old.tables, self.old.axes, self.memory)
        return Descriptor(self.axes, tables)


def remoteness(axes: Floats, points: Floats) -> Floats:
    """(L, n) the paper's divisor: 1 on the grid, else the distance from it over the least such distance in the call."""
    gaps = points - grid.nearest(axes, points)[1]
    beyond = (points < axes[:, :1]) | (points > axes[:, -1:])
    outside = beyond[:-1] | beyond[-1]
    distances = np.hypot(gaps[:-1], gaps[-1])
    return np.where(outside, distances / distances.min(axis=1, where=outside, initial=np.inf, keepdims=True), 1)
