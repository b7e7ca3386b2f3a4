"""How well each member has predicted labels that it had not seen."""

import numpy as np
from numpy.typing import NDArray

from trimtab.algorithms import banks
from trimtab.base.arrays import Floats, Ints, compiled
from trimtab.base.snapshot import record

CERTAIN = 255
"""A member's probabilities are stored as bytes, with this for 1."""
_KEPT_PER_ROW = 0.998
_KEPT_PER_LABEL = 0.99
_PRIOR_LABELS = 5.0
_PRIOR_LOSS = 0.5
_BALANCE = 0.1
_SHARPNESS = 16


@record("classifier_bank.scores")
class Scores:
    losses: Floats
    """(1 + classes, members): discounted mean Brier scores on recent labels, then on the last labels of each class."""
    evidence: Floats
    """The discounted number of labels behind each line of `losses`."""

    @classmethod
    def start(cls, members: int) -> "Scores":
        return cls(np.full((1, members), _PRIOR_LOSS), np.array([_PRIOR_LABELS]))

    def updated(self, votes: NDArray[np.uint8], y: Ints, rows: Ints, newest_row: int) -> "Scores":
        losses, evidence = np.zeros((1 + votes.shape[2], votes.shape[1])), np.zeros(1 + votes.shape[2])
        losses[: len(self.losses)], evidence[: len(self.losses)] = self.losses, self.evidence
        _score(losses, evidence, votes, y, rows, newest_row)
        return Scores(losses, evidence)

    def examined(self, label: int, votes: NDArray[np.uint8]) -> "Scores":
        """With one class's line taken from what the members say now about rows of that class."""
        losses = self.losses.copy()
        losses[1 + label] = ((votes / CERTAIN - (np.arange(votes.shape[2]) == label)) ** 2).sum(axis=2).mean(axis=0)
        return Scores(losses, self.evidence)

    def weights(self) -> Floats:
        # While all is well, every member is right. The weight then goes to those that also knew the rare classes.
        balanced = self.losses[1:].sum(axis=0) / max(len(self.losses) - 1, 1)
        return banks.weigh(self.losses[0] + _BALANCE * balanced, _SHARPNESS)


@compiled
def _score(losses: Floats, evidence: Floats, votes: NDArray[np.uint8], y: Ints, rows: Ints, row: int) -> None:
    for i in range(len(y)):
        own = 1 + y[i]
        # Scores age with the rows that pass, but rare labels must not wipe out one another.
        evidence[0] = max(_KEPT_PER_ROW ** float(max(rows[i] - row, 1)), _KEPT_PER_LABEL) * evidence[0] + 1
        evidence[own] = _KEPT_PER_ROW * evidence[own] + 1
        row = max(row, rows[i])
        for member in range(votes.shape[1]):
            squares = CERTAIN * (CERTAIN - 2 * int(votes[i, member, y[i]]))
            for k in range(votes.shape[2]):
                squares += int(votes[i, member, k]) ** 2
            for line in (0, own):
                losses[line, member] += (squares / CERTAIN**2 - losses[line, member]) / evidence[line]
