import numpy as np
import pytest
from scipy.signal import lfilter

from trimtab.base.adapter import Inputs
from trimtab.delays.archive import MOST_LABELS
from trimtab.delays.bands import Past, banded
from trimtab.delays.finder import DelayFinder
from trimtab.delays.response import Response

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def wandering(rows, tags=4, seed=0, kept=0.97):
    return lfilter([np.sqrt(1 - kept**2)], [1, -kept], np.random.default_rng(seed).normal(size=(rows, tags)), axis=0)


def answer(x, delay):
    noise = 0.15 * np.random.default_rng(delay).normal(size=len(x))
    return np.r_[np.zeros(delay), (x[:, 0] - x[:, 1])[: len(x) - delay]] + noise


def finders(x, y, every, classes=False):
    """The finder after each five labels, or 50 rows."""
    past, finder, size = Past.of(x[:1]), None, max(5 * every, 50)
    for rows in np.arange(len(x)).reshape(-1, size):
        edges = (finder.focus if finder else Response()).edges
        context, past = banded(past, x[rows], rows, edges)
        labelled = rows[::every]
        inputs = Inputs(x[labelled], context[::every], labelled, np.tile(edges, (len(labelled), 1)))
        finder = (
            finder.extended(inputs, y[labelled]) if finder else DelayFinder.start(inputs, y[labelled], classes=classes)
        )
        yield finder


def found(*arguments, **options):
    return list(finders(*arguments, **options))[-1]


@pytest.mark.parametrize(("delay", "every"), [(15, 50), (150, 50), (400, 50), (500, 50), (60, 1)])
def test_the_dead_time_is_found(delay, every):
    x = wandering(8000 if every > 1 else 2000)
    assert found(x, answer(x, delay), every).response.delay == pytest.approx(delay, abs=3 + 0.05 * delay)


def test_it_is_found_among_many_tags_and_despite_wild_values():
    x = wandering(5000, 100)
    y = answer(x, 80)
    x[1000, 0], x[2920, 1], y[1500] = 1e15, -9999, 1e6
    assert found(x, y, 50).response.delay == pytest.approx(80, abs=8)


def test_it_is_found_from_classes():
    x = wandering(3000)
    assert found(x, np.digitize(answer(x, 70), [-1, 1]), 10, classes=True).response.delay == pytest.approx(70, abs=8)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("target", ["immediate", "lagging", "unrelated", "constant"])
def test_where_there_is_none_it_says_0(target, seed):
    x = wandering(4000, 6, seed)
    y = {
        "immediate": answer(x, 0),
        "lagging": lfilter([0.05], [1, -0.95], answer(x, 0)) + 0.1 * np.random.default_rng(seed + 9).normal(size=4000),
        "unrelated": wandering(4000, 1, seed + 9, 0.995)[:, 0],
        "constant": np.ones(4000),
    }[target]
    assert found(x, y, 40).response.delay == 0


@pytest.mark.parametrize(("before", "after"), [(40, 160), (160, 40), (0, 100), (100, 0)])
def test_a_changed_dead_time_is_found_long_before_the_old_labels_are_outnumbered(before, after):
    x = wandering(14_000)
    y = np.r_[answer(x, before)[:10_000], answer(x, after)[10_000:]]
    delays = [finder.response.delay for finder in finders(x, y, 100)]
    assert (delays[19], delays[-1]) == pytest.approx((before, after), abs=15)


def test_a_changed_gain_is_no_changed_dead_time():
    x = wandering(14_000)
    y = answer(x, 40) * np.where(np.arange(14_000) < 10_000, 1, -1)
    assert all(abs(finder.response.delay - 40) < 12 for finder in list(finders(x, y, 100))[19:])


def test_dense_labels_are_thinned_to_a_bounded_archive_that_spans_the_lags():
    x = wandering(4000)
    rows = found(x, answer(x, 0), 1).archive.labels()[0]
    assert len(rows) == MOST_LABELS
    assert np.ptp(rows) > 2000
