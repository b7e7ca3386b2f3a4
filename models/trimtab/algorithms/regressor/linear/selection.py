"""Which tags tell something about the label."""

import numpy as np

from trimtab.base.arrays import Bools, Floats, Ints

MAX_TAGS = 32
_EVIDENCE = 2.0
_LABELS_PER_FEATURE = 3
_REDUNDANT = 1e-4


def select_tags(table: Floats, tags: int) -> tuple[Ints, Bools]:
    """The tags to use, and which of them have proved their worth. `table` is rows of [blocks of tags, label]."""
    levels = _normalised(table)
    # Two slow drifts correlate whether or not they are related, so the test is on what is new in each label.
    persistence = max(float(levels[1:, -1] @ levels[:-1, -1]), 0.0)
    news = _normalised(levels[1:] - persistence * levels[:-1])
    merit = np.abs([part[:, -1] @ part[:, :-1] for part in (levels, news)]).reshape(2, -1, tags).max(axis=1).sum(axis=0)
    proven = np.zeros(tags, bool)
    proven[_stepwise(news) % tags] = True
    proven[np.argmax(merit)] |= not proven.any()
    chosen = np.sort(np.lexsort((-merit, ~proven))[:MAX_TAGS])
    return chosen, proven[chosen]


def _normalised(table: Floats) -> Floats:
    centred: Floats = table - table.mean(axis=0)
    centred /= np.sqrt(np.einsum("ij,ij->j", centred, centred)) + 1e-300
    return centred


def _stepwise(table: Floats) -> Ints:
    """Add columns while one explains more of the last than the best of as many random ones would.

    The threshold is the risk inflation criterion of Foster and George (1994).
    """
    rows, width = table.shape
    covariances, unexplained = table[:, -1] @ table, np.ones(width)
    basis = np.zeros((min(MAX_TAGS, rows // _LABELS_PER_FEATURE), width))
    picks = []
    for step in range(len(basis)):
        gains = np.where(unexplained > _REDUNDANT, covariances**2 / np.maximum(unexplained, _REDUNDANT), 0.0)
        best = gains[:-1].argmax()
        if gains[best] * (rows - step) <= _EVIDENCE * np.log(width) * max(unexplained[-1], 1e-10):
            break
        basis[step] = (table[:, best] @ table - basis[:, best] @ basis) / np.sqrt(unexplained[best])
        covariances -= basis[step, -1] * basis[step]
        unexplained -= basis[step] ** 2
        picks.append(best)
    return np.array(picks, np.int64)
