"""The classifier bank's members, and how they predict."""

import numpy as np
from numpy.typing import NDArray

from trimtab.algorithms.classifier_bank import discriminants, layout, neighbours
from trimtab.algorithms.classifier_bank.forest import Forest
from trimtab.algorithms.classifier_bank.scores import CERTAIN
from trimtab.algorithms.classifier_bank.timing import Timing
from trimtab.algorithms.classifier_bank.view import View
from trimtab.base.arrays import Floats, Singles, compiled
from trimtab.base.snapshot import record
from trimtab.base.window import Window

SHARE_GAINS = np.array([1, 1 / 25, 1 / 500])


@record("classifier_bank.model")
class ClassifierModel:
    offsets: Floats
    """Subtracted from [readings, context], so that single precision is enough."""
    view: View
    forests: tuple[Forest, ...]
    discriminants: tuple[Floats, ...]
    known: Window
    """The standardised readings of recent labelled rows."""
    labels: Window
    shares: Floats
    """(memories, classes): running class shares."""
    weights: Floats
    doubt: float
    """The probability that is spread evenly over the classes, so that none is ever ruled out."""
    timing: Timing

    def points(self, features: Singles) -> Singles:
        """The rows as the neighbours compare them."""
        return self.view.standardised(features, self.view.tags[: layout.NEIGHBOUR_TAGS])

    def predict(self, features: Singles) -> tuple[Floats, NDArray[np.uint8]]:
        rows, classes, view = len(features), self.shares.shape[1], self.view
        votes, place = np.zeros((len(layout.MEMBERS), rows, classes), np.float32), 0
        for forest in self.forests:
            forest.vote(features, votes[place : place + 2])
            place += 2
        for fits, inputs in zip(self.discriminants, layout.DISCRIMINANTS, strict=True):
            discriminants.vote(fits, view.standardised(features, view.columns(*inputs)), votes[place:])
            place += len(fits)
        known = self.known.columns
        neighbours.vote(
            known,
            self.labels.columns[-known.shape[1] :],
            self.points(features),
            layout.NEIGHBOUR_WINDOWS,
            votes[place:],
        )
        votes[-len(self.shares) :] = self.shares[:, None, :]

        probabilities = np.full((rows, classes), self.doubt / classes)
        members = np.empty((rows, len(votes), classes), np.uint8)
        _blend(votes, (1 - self.doubt) * self.weights, probabilities, members)
        return probabilities, members


@compiled
def _blend(votes: Singles, weights: Floats, probabilities: Floats, members: NDArray[np.uint8]) -> None:
    for member in range(len(votes)):
        for row in range(len(probabilities)):
            total = 0.0
            for k in range(votes.shape[2]):
                total += votes[member, row, k]
            for k in range(votes.shape[2]):
                share = votes[member, row, k] / total
                probabilities[row, k] += weights[member] * share
                members[row, member, k] = int(CERTAIN * share + 0.5)
