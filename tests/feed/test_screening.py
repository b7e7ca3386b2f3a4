import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.feeding import Feeder, table

OK, STOPPED, FROZEN, OUTSIDE = "ok", "not_running", "frozen_input", "out_of_range"
RUNNING = {"tag": "feed", "above": 5}


def statuses(feeder, seconds=None, **columns):
    feeder.send(table(seconds, **columns))
    return feeder.statuses


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ({"above": 5}, [STOPPED, STOPPED, OK]),
        ({"below": 5}, [OK, STOPPED, STOPPED]),
        ({"equals": 5}, [STOPPED, OK, STOPPED]),
        ({"above": 1, "below": 9}, [STOPPED, OK, STOPPED]),
    ],
)
def test_the_running_condition(test, expected):
    assert statuses(Feeder(running={"tag": "feed", **test}), feed=[0, 5, 10]) == expected


def test_every_condition_must_hold_and_its_tag_need_not_be_a_feature():
    feeder = Feeder(["a"], running=[RUNNING, {"tag": "pump", "equals": 1}])
    assert statuses(feeder, a=[1, 2, 3], feed=[9, 9, 0], pump=[1, 0, 1]) == [OK, STOPPED, STOPPED]
    assert (feeder.feed.tags, feeder.warnings) == (("a", "feed", "pump"), {})


def test_a_bad_reading_of_the_running_tag_leaves_the_plant_as_it_was():
    feeder = Feeder(["a"], running=RUNNING)
    assert statuses(feeder, a=[1, 2, 3], feed=[9, None, 0]) == [OK, OK, STOPPED]
    feeder.restart()
    assert statuses(feeder, a=[4, 5], feed=[None, 9]) == [STOPPED, OK]


def test_a_running_tag_that_never_came_warns():
    feeder = Feeder(running=RUNNING)
    assert statuses(feeder, a=[1, 2]) == [OK, OK]
    assert feeder.warnings == {"condition_unknown": 2}


def test_a_reading_outside_its_range_is_voided_and_the_limits_themselves_are_valid():
    feeder, sent = Feeder(ranges={"a": [0, 10], "b": [None, 5]}), table(a=[0, 10, 11, 1], b=[-99, 5, 1, 6])
    assert list(feeder.send(sent).values()) == [[0, -99], [10, 5], [None, 1], [1, None]]
    assert feeder.statuses == [OK, OK, OUTSIDE, OUTSIDE]
    assert sent.values[2, 0] == 11


def test_a_shutdown_is_quiet_although_its_readings_are_frozen_and_out_of_range():
    feeder = Feeder(running=RUNNING, ranges={"feed": [100, 400]}, frozen_after=2)
    assert statuses(feeder, feed=[0, 0, 0]) == [STOPPED] * 3
    assert (feeder.warnings, feeder.intake.screening.frozen) == ({}, ())


def test_a_tag_freezes_across_requests_and_thaws_when_it_moves():
    feeder = Feeder(frozen_after=3)
    assert statuses(feeder, a=[1, 2, 2]) == [OK, OK, OK]
    feeder.restart()
    assert statuses(feeder, a=[2, 2]) == [FROZEN, FROZEN]
    assert feeder.intake.screening.frozen == ("a",)
    assert statuses(feeder, a=[3]) == [OK]
    assert feeder.intake.screening.frozen == ()


def test_exempt_and_missing_tags_do_not_freeze():
    feeder = Feeder(frozen_after=2, frozen_exempt=["setpoint"])
    assert statuses(feeder, a=[1, 2, 3], setpoint=[5, 5, 5], dead=[None] * 3) == [OK] * 3


def test_rules_may_spell_a_tag_in_another_letter_case():
    feeder = Feeder(running=RUNNING, ranges={"a": [0, 10]}, frozen_after=2, frozen_exempt=["FEED"])
    assert statuses(feeder, A=[1, 2, 11, 3], Feed=[9, 9, 9, 0]) == [OK, OK, OUTSIDE, STOPPED]


def test_a_row_without_any_feature_has_no_data():
    assert statuses(Feeder(), a=[1, None], b=[None, None]) == [OK, "no_data"]


def test_backfill_of_a_shutdown_does_not_stop_the_plant_now():
    feeder = Feeder(["a"], running=RUNNING, frozen_after=3)
    statuses(feeder, [600, 660], a=[7, 7], feed=[9, 9])
    assert statuses(feeder, [0, 60], a=[7, 1], feed=[9, 0]) == [OK, STOPPED]
    assert feeder.intake.screening.running
    assert statuses(feeder, [120, 720], a=[2, 7], feed=[0, None]) == [STOPPED, FROZEN]


@given(st.lists(st.tuples(*[st.sampled_from([None, 0, 9, 9, 9, 50])] * 2), min_size=2, max_size=30))
def test_row_by_row_equals_all_at_once(rows):
    whole, split = (Feeder(running=RUNNING, frozen_after=3, ranges={"a": [0, 10]}) for _ in range(2))
    statuses(whole, a=[a for a, _ in rows], feed=[feed for _, feed in rows])
    for a, feed in rows:
        statuses(split, a=[a], feed=[feed])
    assert split.rows == whole.rows
