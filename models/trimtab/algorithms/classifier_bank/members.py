"""The classifier bank's members, and how they predict."""

import numpy as np
from numpy.typing import NDArray

from trimtab.algorithms.banks import Member, Singles
from trimtab.algorithms.classifier_bank import discriminants, neighbours
from trimtab.algorithms.classifier_bank.forest import Forest
from trimtab.algorithms.classifier_bank.scores import CERTAIN
from trimtab.algorithms.classifier_bank.view import BLOCKS, View
from trimtab.arrays import Floats, compiled
from trimtab.snapshot import record
from trimtab.window import Window

FORESTS = tuple((window, blocks) for window in (200, 1000, 4000) for blocks in (1, BLOCKS))
"""Each forest's window, in labels, and how many of a tag's features it sees."""
DISCRIMINANTS = ((1, 128), (BLOCKS, 16))
"""How many of a tag's features each set of discriminants sees, and of how many tags."""
SHARE_GAINS = np.array([1, 1 / 25, 1 / 500])

_INPUTS = {1: "current readings", BLOCKS: "readings and their trends"}
MEMBERS = (
    *(
        Member("forest", f"decision trees from the last {window} labels, on {_INPUTS[blocks]}{stress}")
        for window, blocks in FORESTS
        for stress in ("", ", favouring the newest labels")
    ),
    *(
        Member("discriminant", f"linear boundaries from about the last {memory} labels, on {_INPUTS[blocks]}")
        for blocks, _ in DISCRIMINANTS
        for memory in discriminants.MEMORIES
    ),
    *(
        Member("neighbours", f"the most similar of the last {window} labelled rows")
        for window in neighbours.WINDOWS
        for _ in neighbours.COUNTS
    ),
    Member("labels only", "the last label"),
    Member("labels only", "how common each class has been lately"),
    Member("labels only", "how common each class is in the long run"),
)


@record("classifier_bank.model")
class Model:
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

    def predict(self, features: Singles) -> tuple[Floats, NDArray[np.uint8]]:
        rows, classes, view = len(features), self.shares.shape[1], self.view
        votes, place = np.zeros((len(MEMBERS), rows, classes), np.float32), 0
        for forest in self.forests:
            forest.vote(features, votes[place : place + 2])
            place += 2
        for fits, inputs in zip(self.discriminants, DISCRIMINANTS, strict=True):
            discriminants.vote(fits, view.standardised(features, view.columns(*inputs)), votes[place:])
            place += len(fits)
        known = self.known.columns
        neighbours.vote(
            known, self.labels.columns[-known.shape[1] :], view.standardised(features, view.tags), votes[place:]
        )
        votes[-len(self.shares) :] = self.shares[:, None, :]

        probabilities = np.full((rows, classes), self.doubt / classes)
        members = np.empty((rows, len(MEMBERS), classes), np.uint8)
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
