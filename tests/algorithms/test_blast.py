import numpy as np

from tests.support.classes import accuracy, adapt, blobs
from trimtab.algorithms.blast import Blast
from trimtab.base import snapshot
from trimtab.base.algorithm import Batch


def chequered(seed, rows=300):
    """Neither a line nor independent inputs can tell these classes apart."""
    x = np.random.default_rng(seed).uniform(-1, 1, (rows, 2))
    return Batch(x, (x[:, 0] * x[:, 1] > 0).astype(np.int64), 2)


def leader(blast, state):
    return next(name for name, share in blast.members(state) if share)


def test_the_best_scorer_predicts():
    blast = Blast()
    state = blast.start(chequered(0))
    assert leader(blast, state).startswith("Nearest neighbours")
    assert accuracy(blast, state, chequered(1)) > 0.9


def test_scoring_and_training_are_separate_mechanisms():
    blast = Blast({"window": 60})
    state = blast.start(blobs(0))
    changes = {}
    for name in blast.choices:
        after = adapt(blast, state, name, blobs(1))
        changes[name] = (snapshot.dumps(after.experts) != snapshot.dumps(state.experts), after.hits.shape[1])
    assert changes == {"BAM0": (False, 40), "BAM1": (True, 40), "BAM2": (False, 60), "BAM3": (True, 60)}
    assert blast.custom(state, blobs(1), None)[0] == "BAM3"


def test_old_scores_leave_the_window_and_a_tie_goes_to_naive_bayes():
    blast = Blast({"window": 40})
    state = adapt(blast, blast.start(blobs(0)), "BAM2", blobs(1))
    assert leader(blast, state) == "Naive Bayes, right on 40 of the last 40 scored rows"


def test_units_do_not_matter_even_for_an_input_that_moves_late():
    def in_plant_units(batch):
        return Batch(batch.x * [1e-4, 1e6] + [300.0, 0.0], batch.y, 2)

    blast = Blast()
    first = chequered(0, 20)
    state = blast.start(in_plant_units(Batch(first.x * [0, 1], first.y, 2)))
    state = adapt(blast, state, "BAM3", in_plant_units(chequered(1)))
    assert accuracy(blast, state, in_plant_units(chequered(2))) > 0.85
