import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.feeding import Feeder, events, micros, table
from trimtab.base.config import SECOND
from trimtab.base.errors import InputError, LimitError
from trimtab.base.limits import MAX_TAGS
from trimtab.base.readings import LabResult


def test_rows_without_times_are_numbered_on_and_never_merged():
    feeder = Feeder()
    assert feeder.send(table(a=[1, 1])) == {0: [1], 1: [1]}
    assert feeder.send(table(a=[1])) == {2: [1]}


@pytest.mark.parametrize(("first", "second", "message"), [([0], None, "have times"), (None, [0], "have no times")])
def test_a_model_is_timestamped_or_not_for_good(first, second, message):
    feeder = Feeder()
    feeder.send(table(first, a=[1]))
    with pytest.raises(InputError, match=message):
        feeder.send(table(second, a=[1]))


def test_columns_are_matched_by_name_and_new_tags_join_at_the_end():
    feeder = Feeder()
    feeder.send(table(a=[1], b=[2]))
    assert feeder.send(table(c=[5], b=[4], a=[3])) == {1: [3, 4, 5]}


def test_a_tag_that_joins_later_is_no_jump_for_the_model():
    feeder = Feeder()
    feeder.send(table(a=[1]))
    feeder.send(table(a=[2, 3], b=[500, 501]))
    assert feeder.admitted.rows.readings(("a", "b")).tolist() == [[2, 0], [3, 1]]


def test_missing_and_unknown_tags_warn():
    feeder = Feeder(["a", "b"])
    assert feeder.send(table(a=[1], z=[2])) == {0: [1, None]}
    assert feeder.warnings == {"missing_tag": 1, "unknown_tag": 1}


def test_a_table_with_nothing_to_predict_from_is_refused():
    with pytest.raises(InputError, match="None of the model's features came"):
        Feeder(["a"]).send(table(z=[1]))
    with pytest.raises(InputError, match="no tags to predict from"):
        Feeder().send(table(target=[1.0]))


@pytest.mark.parametrize("interval", [None, "1m"])
@pytest.mark.parametrize("features", [None, ["a"]])
def test_a_collector_may_send_the_target_before_any_tag(features, interval):
    feeder = Feeder(features, interval=interval)
    assert feeder.send(events([], targets=[(0, 0.5)])) == {}
    assert feeder.admitted.labels == [LabResult(0.5, sampled_at=micros(0))]
    feeder.restart()
    assert feeder.send([("a", 0, 1), ("a", 60, 2)]) == {0: [1], 60: [2]}


@pytest.mark.parametrize("other", [[("z", 0, 1)], table([0], target=[0.5])])
def test_other_tags_and_labels_do_not_take_a_rows_place(other):
    feeder = Feeder(["a"])
    assert feeder.send(other) == {}
    assert feeder.send([("a", 0, 1)]) == {0: [1]}


def test_rows_are_put_in_time_order_and_a_repeated_time_counts_once():
    feeder = Feeder()
    assert list(feeder.send(table([60, 0, 60], a=[2, 1, 3])).items()) == [(0, [1]), (60, [2])]
    assert feeder.warnings == {"changed_reading": 1}


def test_an_overlapping_request_adds_only_its_new_times():
    feeder = Feeder()
    feeder.send(table([60, 120], a=[1, 2], b=[None, 5]))
    assert feeder.send(table([0, 60, 120, 180], a=[0, 1, 9, 3], b=[4, 4, 5, 6])) == {0: [0, 4], 180: [3, 6]}
    assert feeder.warnings == {"repeated_row": 2, "changed_reading": 1, "late_reading": 1}
    assert feeder.feed.newest_time == micros(180)


def test_tags_with_times_of_their_own_ask_for_a_grid():
    feeder = Feeder()
    feeder.send([("a", 0, 1), ("b", 1, 2), ("c", 2, 3)])
    assert feeder.warnings == {"sparse_rows": 1}


def test_a_target_column_gives_labels_by_row_or_by_time():
    numbered, timed = Feeder(), Feeder()
    numbered.send(table(a=[1]))
    numbered.send(table(a=[1, 2], target=[None, 0.5]))
    timed.send(table([60, 0], a=[1, 2], target=[0.7, 0.5]))
    assert numbered.admitted.labels == [LabResult(0.5, 2)]
    assert timed.admitted.labels == [LabResult(0.5, sampled_at=micros(0)), LabResult(0.7, sampled_at=micros(60))]


def test_one_outage_barely_moves_the_usual_spacing():
    feeder = Feeder()
    feeder.send(table(np.arange(5) * 60, a=range(5)))
    assert feeder.feed.spacing == 60 * SECOND
    feeder.send(table([86_400], a=[1]))
    assert feeder.feed.spacing <= 120 * SECOND


def test_tags_are_limited_over_all_requests():
    feeder = Feeder()
    feeder.send(table(**{f"t{number}": [1] for number in range(MAX_TAGS)}))
    with pytest.raises(LimitError, match="2,001 tags"):
        feeder.send(table(another=[1]))


@given(st.lists(st.sampled_from([None, 1, 2]), min_size=2, max_size=20), st.data())
def test_without_a_grid_overlapping_requests_in_any_order_give_the_same_rows(values, data):
    whole, split, count = Feeder(), Feeder(), len(values)
    whole.send(table(range(count), a=values))
    for rows in [*data.draw(st.lists(st.lists(st.integers(0, count - 1), min_size=1), max_size=5)), range(count)]:
        split.send(table(rows, a=[values[row] for row in rows]))
    assert sorted(split.rows) == whole.rows
