"""The rules that backtest, preview and service share."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.backtests import plant, table
from trimtab import LabResult, backtest
from trimtab.base.config import LabelFreeConfig
from trimtab.labels.matching import Matcher, Timeline
from trimtab.labels.overdue import overdue_after, with_gap

GAPS = st.lists(st.sampled_from([1, 60, 60, 1800, 1800, 90_000]), min_size=2, max_size=40)


def timeline(times):
    count = len(times)
    return Timeline(
        places=np.array(times),
        numbers=np.arange(count),
        status=np.zeros(count, np.uint8),
        timestamped=True,
        row_count=count,
        newest_time=times[-1],
    )


@given(GAPS, GAPS, st.floats(0, 1), st.sampled_from([0, 200]))
def test_rows_that_come_later_never_change_what_became_of_a_sample(gaps, later, share, window):
    times = np.cumsum([*gaps, *later]).tolist()
    sample, matcher = LabResult(1.0, sampled_at=int(share * times[len(gaps) - 1])), Matcher(0, window, 0)
    assert matcher.match(sample, timeline(times[: len(gaps)])) == matcher.match(sample, timeline(times))


@pytest.mark.parametrize("timed", [False, True])
def test_a_backtest_takes_a_withdrawal_by_row(timed):
    x, y = plant(200)
    lab = [LabResult(y[row] + 5 * (row == 100), row=row) for row in range(0, 200, 5)]

    def run(results):
        return backtest({"task": "regression"}, table(x, timed=timed), lab=results)

    withdrawn, without = run([*lab, LabResult(None, row=100)]), run(lab[:20] + lab[21:])
    assert withdrawn.summary()["mae"] == without.summary()["mae"] < run(lab).summary()["mae"]


@pytest.mark.parametrize(
    ("arrivals", "expected"),
    [([], 200), ([5000], 200), ([480, 480, 0, 480], 1440), ([480, 9000, 480], 1440), ([1, 1, 1], 200)],
    ids=["no labels", "one gap", "three a day", "an outage", "every row"],
)
def test_labels_are_overdue_by_the_labs_own_pace(arrivals, expected):
    gaps = ()
    for rows in arrivals:
        gaps = with_gap(gaps, rows)
    assert overdue_after(gaps, LabelFreeConfig(patience=200)) == expected
