import numpy as np

from tests.support.classes import accuracy, adapt, blobs
from trimtab.algorithms.paired import Paired
from trimtab.base.algorithm import Batch


def after_a_change(paired):
    """The stable learner still holds the old concept, and the reactive one the new."""
    state = paired.start(blobs(0, 400))
    for seed in (1, 2):
        state = adapt(paired, state, "PAM1", blobs(seed, shift=1))
    return state


def test_a_switch_forgets_all_but_the_last_two_batches():
    paired, batch = Paired(), blobs(3, 30, shift=1)
    state = after_a_change(paired)
    assert accuracy(paired, adapt(paired, state, "PAM1", batch), batch) < 0.5
    switched, last = adapt(paired, state, "PAM2", batch), blobs(2, shift=1)
    fresh = paired.start(Batch(np.vstack([last.x, batch.x]), np.r_[last.y, batch.y], 2))
    between = np.linspace([1.4, 1.4], [1.6, 1.6], 9)
    np.testing.assert_allclose(paired.predict(switched, between), paired.predict(fresh, between))
    assert paired.members(switched)[0] == ("Stable learner, trained on 70 rows", 1.0)


def test_the_custom_rule_counts_wins_less_losses_and_switches_past_the_threshold():
    paired = Paired({"threshold": 2})
    state, memory, seen = after_a_change(paired), None, []
    for shift in (0, 1, 1, 0, 1, 1):
        name, memory = paired.custom(state, blobs(5, shift=shift), memory)
        seen.append((name, memory))
    assert seen == [("PAM1", 0), ("PAM1", 1), ("PAM1", 2), ("PAM1", 1), ("PAM1", 2), ("PAM2", 0)]


def test_a_draw_is_no_win():
    paired = Paired()
    assert paired.custom(paired.start(blobs(0)), blobs(1), 1) == ("PAM1", 0)
