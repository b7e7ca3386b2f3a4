"""Whether an adapted model may answer: a heuristic that needs no labels, and the evidence of late labels."""

import math
from dataclasses import replace
from typing import Literal, Self

import numpy as np

from trimtab.base.arrays import Floats, Ints, compiled
from trimtab.base.snapshot import record
from trimtab.label_free.boundary import Boundary, Doubt
from trimtab.label_free.drift import posterior

LEAST_SEPARATION = 0.85
_LARGEST_SHARE_SHIFT = 5.0
_LEAST_DISAGREEMENT = 0.10
_LEAST_CLASS_ROWS = 5
_LEAST_CERTAINTY = 0.75
_LEAST_NOVELTY = 0.25
_MOST_NOVELTY = 10.0
_KEPT_PER_ROW = 0.9 ** (1 / 50)
_KEPT_PER_LABEL = 0.98

Refusal = Literal["too_few_labels", "not_clusters", "lost", "merged", "not_needed"] | Doubt


@record("label-free-guard")
class Guard:
    """Allows adaptation if the classes are clusters, their shares stay steady, and the drift changes answers."""

    counts: Floats
    """The rows of each class in the labelled window."""
    separation: float
    """The balanced accuracy that the window keeps when its labels are hidden."""
    boundary: Boundary
    share_shift: float = 1.0
    """Smoothed chi-squared of the predicted class shares against the window's, per degree of freedom."""
    disagreement: float = 0.0
    """The smoothed share of rows on which adapting changed the answer."""
    lost: bool = False
    needed: bool = False
    certainty: float = 1.0
    """The smoothed probability that the adapted model gives its own answers."""
    merged: bool = False
    novelty: float = 0.0
    """How much better the adapted model describes a row than the unadapted one: a smoothed log likelihood ratio."""

    @classmethod
    def start(cls, y: Ints, classes: int, unsupervised: list[Ints], boundary: Boundary) -> Self:
        separation = max(np.mean([np.mean(found[y == c] == c) for c in np.unique(y)]) for found in unsupervised)
        return cls(np.bincount(y, minlength=classes).astype(np.float64), float(separation), boundary=boundary)

    def after(self, adapted: Floats, unadapted: Floats) -> Self:
        """Take in a block: the adapted model's probabilities for it, and the unadapted model's scores."""
        shift, changed = _compare(adapted, unadapted, self.counts)
        gain = 1 - _KEPT_PER_ROW ** len(adapted)
        shift = self.share_shift + gain * (shift - self.share_shift)
        changed = self.disagreement + gain * (changed - self.disagreement)
        lost = self.lost or shift > _LARGEST_SHARE_SHIFT
        # Leaving a better supervised model can cost what the clusters get wrong, so the drift must outweigh that too.
        needed = self.needed or changed > _LEAST_DISAGREEMENT + (1 - self.separation)
        return replace(self, share_shift=shift, disagreement=changed, lost=lost, needed=needed)

    def watched(self, x: Floats, adapted: Floats, unadapted: Floats) -> Self:
        """Take in a block, with both models' log densities of row and class."""
        probabilities, density = posterior(adapted, 0.0)
        guard = self.after(probabilities, unadapted)
        gain = 1 - _KEPT_PER_ROW ** len(x)
        certainty = self.certainty + gain * (float(probabilities.max(axis=1).mean()) - self.certainty)
        ratios = np.clip(density - posterior(unadapted, 0.0)[1], -_MOST_NOVELTY, _MOST_NOVELTY)
        novelty = self.novelty + gain * (float(ratios.mean()) - self.novelty)
        # Components can wander through inputs that have not changed, and a drift can go back.
        drifted = (self.needed or novelty > _LEAST_NOVELTY) and guard.disagreement > 1 - self.separation
        return replace(
            guard,
            needed=guard.needed and drifted,
            boundary=self.boundary.after(x, probabilities, unadapted, gain),
            certainty=certainty,
            merged=self.merged or certainty < _LEAST_CERTAINTY,
            novelty=novelty,
        )

    @property
    def refusal(self) -> Refusal | None:
        if len(self.counts) < 2 or min(self.counts.tolist()) < _LEAST_CLASS_ROWS:
            return "too_few_labels"
        if self.separation < LEAST_SEPARATION:
            return "not_clusters"
        if self.lost:
            return "lost"
        if self.merged:
            return "merged"
        if not self.needed:
            return "not_needed"
        return self.boundary.doubt


@record("label-free-evidence")
class Evidence:
    """A fading sign test of the adapted model against the supervised one, on answers given before the labels came."""

    lead: float = 0.0
    variance: float = 0.0
    labels: int = 0
    favours: Literal["adapted", "supervised"] | None = None

    def after(self, y: Ints, supervised: Floats, adapted: Floats) -> Self:
        both = np.isfinite(supervised) & np.isfinite(adapted)
        lead, variance, favours = self.lead, self.variance, self.favours
        for gain in ((adapted == y).astype(np.int64) - (supervised == y))[both].tolist():
            lead = _KEPT_PER_LABEL * lead + gain
            variance = _KEPT_PER_LABEL**2 * variance + gain**2
            if not gain:
                continue
            if lead > 2 * math.sqrt(variance):
                favours = "adapted"
            elif lead < (0 if favours == "adapted" else -math.sqrt(variance)):
                favours = "supervised"
            elif lead > 0 and favours == "supervised":
                favours = None
        return type(self)(lead, variance, self.labels + int(both.sum()), favours)


@compiled
def _compare(adapted: Floats, unadapted: Floats, counts: Floats) -> tuple[float, float]:
    rows, classes = len(adapted), len(counts)
    window = shift = changed = 0.0
    for count in counts:
        window += count
    for c in range(classes):
        expected, found = (counts[c] + 1) / (window + classes), 0.0
        for i in range(rows):
            found += adapted[i, c] / rows
        shift += (found - expected) ** 2 / expected
    for i in range(rows):
        now = then = 0
        for c in range(classes):
            now = c if adapted[i, c] > adapted[i, now] else now
            then = c if unadapted[i, c] > unadapted[i, then] else then
        changed += now != then
    return rows * shift / (max(classes - 1, 1) * (1 + rows / window)), changed / rows
