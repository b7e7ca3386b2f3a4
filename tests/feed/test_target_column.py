from itertools import pairwise

import numpy as np
import orjson
import pytest

from tests.support.backtests import at, plant, table
from trimtab import backtest
from trimtab.base.readings import Events
from trimtab.feed.target_column import TargetColumn


def column(lengths):
    return [float(value) for value, length in enumerate(lengths) for _ in range(length)]


def rows_labelled(cells, cuts=(), state=None):
    """The state goes through JSON between requests, as in the service."""
    whole, state, rows = table(np.zeros((len(cells), 1)), cells, timed=True), state or TargetColumn(), []
    for start, stop in pairwise([0, *cuts, len(cells)]):
        rows += [
            (label.sampled_at - at(0)) // (at(1) - at(0)) for label, _ in state.take(whole.take(slice(start, stop)), 0)
        ]
        vars(state).update(orjson.loads(orjson.dumps(state)))
    return sorted(rows)


@pytest.mark.parametrize("lengths", [[60] * 5, [3, 60, 60, 2, 60], [2, 4, 8, 8, 8, 8]])
def test_a_held_result_is_one_label(lengths):
    assert rows_labelled(column(lengths)) == [0, *np.cumsum(lengths)[:-1]]


@pytest.mark.parametrize("lengths", [[2] * 10, [5] * 10, [1] * 20 + [300] + [1] * 5, [3, 1, 1, 2, 40]])
def test_short_repeats_and_an_analyser_that_stops_are_never_merged(lengths):
    assert rows_labelled(column(lengths)) == list(range(sum(lengths)))


def test_equal_results_with_blanks_between_are_each_a_label():
    assert rows_labelled([5.0, None, None] * 20) == list(range(0, 60, 3))


def test_a_blank_in_a_held_column_makes_no_label():
    cells = column([20, 20])
    cells[10] = cells[22] = None
    assert rows_labelled(cells) == [0, 20]


@pytest.mark.parametrize("seed", range(40))
def test_it_does_not_matter_how_rows_are_cut_into_requests(seed):
    random = np.random.default_rng(seed)
    cells = column(random.choice([1, 2, 5, 6, 30], 25, p=random.dirichlet(np.ones(5))))
    cells = [None if random.random() < 0.05 else cell for cell in cells]
    cuts = sorted(random.integers(0, len(cells), 12))
    assert rows_labelled(cells) == rows_labelled(cells, cuts) == rows_labelled(cells, range(len(cells)))


def test_rows_that_come_again_make_no_new_label():
    cells, state = column([20] * 4), TargetColumn()
    whole = table(np.zeros((80, 1)), cells, timed=True)
    overlapping = [state.take(whole.take(slice(max(start - 3, 0), start + 7)), 0) for start in range(0, 80, 7)]
    again = state.take(whole.take(slice(10, 70)), 0)
    assert {label.sampled_at for found in (*overlapping, again) for label, _ in found} == set(at(np.arange(0, 80, 20)))


@pytest.mark.parametrize(("minutes", "labels"), [(1, 2), (480, 20)])
def test_a_tag_that_is_polled_is_held_and_one_that_the_lab_writes_is_not(minutes, labels):
    events = Events((), (), (), [(at(minutes * number), value) for number, value in enumerate(column([10, 10]))])
    assert len(TargetColumn().take(events, 0)) == labels


def held(y, rows):
    return np.repeat(y[::rows], rows)


def test_a_backtest_of_a_held_column_is_that_of_its_results_alone():
    x, y = plant(1200)
    alone = backtest({"task": "regression"}, table(x, np.where(np.arange(1200) % 30, np.nan, y)))
    result = backtest({"task": "regression"}, table(x, held(y, 30)))
    np.testing.assert_array_equal(result.predicted, alone.predicted)
    assert np.isfinite(result.truth).sum() == 40
    assert result.account["not_scored"]["value_held_on"] == 1160
    assert result.warned_spans == []


def test_classes_and_picked_rows_are_not_merged():
    x, y = plant(120)
    classes = backtest({"task": "classification"}, table(x, held(y > 10, 20).tolist()), label_batch=50)
    picked = backtest({"task": "regression"}, table(x, held(y, 20)), label_every=7)
    assert np.isfinite(classes.truth).all()
    assert picked.baselines["last_label"][[7, 21, 42]].tolist() == y[[0, 20, 40]].tolist()
