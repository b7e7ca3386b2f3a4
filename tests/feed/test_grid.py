import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.feeding import Feeder, events, table
from trimtab.base.errors import InputError, LimitError, Warnings
from trimtab.feed import grid, series

DAY = 86_400


def minutes(features=("a", "b"), **settings):
    return Feeder(features, interval="1m", **settings)


def scan(second, a, b):
    return [("a", second, a), ("b", second, b)]


def test_a_row_takes_each_tags_last_reading_up_to_its_time():
    readings = [*scan(0, 1, 10), ("a", 20, 2), ("a", 50, 3), ("a", 70, 4), *scan(180, 5, 11)]
    assert minutes().send(readings) == {0: [1, 10], 60: [3, 10], 120: [4, 10], 180: [5, 11]}


def test_a_hold_runs_out():
    rows = minutes(max_hold="2m").send([("b", 0, 10), *(("a", 60 * minute, minute) for minute in range(5))], flush=True)
    assert [b for _, b in rows.values()] == [10, 10, 10, None, None]


def test_a_bad_event_ends_a_hold_until_the_next_good_one():
    rows = minutes().send([*scan(0, 1, 10), ("b", 70, None), ("b", 200, 11), *scan(240, 2, 12)])
    assert [b for _, b in rows.values()] == [10, 10, None, None, 12]


def test_an_outage_makes_no_rows_once_every_hold_has_run_out():
    assert list(minutes(max_hold="1m").send([*scan(0, 1, 10), *scan(DAY, 2, 11)])) == [0, 60, DAY]


@pytest.mark.parametrize(("lag", "expected"), [(-2, 2), (0.4, 2), (3, 2), (4, 1)])
def test_a_reading_just_after_the_row_counts_as_clock_jitter(lag, expected):
    assert minutes(["a"]).send([("a", 0, 1), ("a", 60 + lag, 2), ("a", 120, 3)])[60] == [expected]


def test_a_row_split_across_requests_closes_with_its_last_feature():
    feeder = minutes()
    assert feeder.send([("a", 0.2, 1)]) == {}
    feeder.restart()
    assert feeder.send([("b", 0.7, 10)]) == {0: [1, 10]}


def test_without_named_features_the_first_row_waits_for_the_rest_of_its_scan():
    feeder = minutes(None)
    assert feeder.send([("a", 0, 1)]) == feeder.send([("b", 0.5, 10)]) == {}
    assert feeder.send([("a", 60, 2)]) == {0: [1, 10]}


def test_a_row_waits_for_a_silent_tag_until_data_time_passes_the_lateness():
    feeder = minutes(lateness="3m")
    feeder.send(scan(0, 1, 10))
    assert feeder.send([("a", 60, 2), ("a", 239, 3)]) == {}
    assert feeder.send([("a", 240, 4)]) == {60: [2, 10]}


def test_a_row_waits_for_the_running_tag_although_it_is_no_feature():
    feeder = minutes(["a"], running={"tag": "feed", "above": 5})
    assert feeder.send([("a", 0, 1)]) == {}
    assert feeder.send([("feed", 0, 0)]) == {0: [1]}
    assert feeder.statuses == ["not_running"]


def test_order_does_not_matter_within_a_request_or_while_the_row_is_open():
    feeder = minutes(lateness="10m")
    assert feeder.send([("a", 120, 3), ("a", 0, 1)]) == feeder.send([("a", 60, 2)]) == {}
    assert feeder.send([("b", 120, 12), ("b", 0, 10)]) == {0: [1, 10], 60: [2, 10], 120: [3, 12]}


def test_a_late_reading_amends_the_closed_row_and_holds_for_the_next():
    feeder = minutes()
    feeder.send([*scan(0, 1, 10), ("a", 180, 2)])
    assert feeder.send([("b", 30, 11)]) == {}
    assert feeder.warnings == {"late_reading": 1}
    assert feeder.history() == {0: {"a": 1, "b": 10}, 60: {"a": 1, "b": 11}}
    assert feeder.send([("a", 240, 3)]) == {120: [1, 11]}


@pytest.mark.parametrize("second", [0, 60, 120])
def test_a_changed_reading_warns_once_and_the_first_value_stays(second):
    feeder = minutes()
    feeder.send([*scan(0, 1, 10), *scan(60, 2, 11), ("a", 120, 3)])
    assert feeder.send([("a", second, 99)]) == {}
    assert feeder.warnings == {"changed_reading": 1}
    assert feeder.send([("b", 120, 12)]) == {120: [3, 12]}


def test_a_resend_is_not_called_late_or_changed():
    feeder, readings = minutes(), [*scan(0, 1, None), ("a", 30, 7), *scan(60, 2, 11)]
    feeder.send(readings)
    assert feeder.send(readings) == {}
    assert feeder.warnings == {"repeated_row": 5}


def test_backfill_makes_rows_only_where_there_are_none():
    feeder = minutes()
    feeder.send(scan(120, 3, 12))
    assert feeder.send([*scan(0, 1, 10), ("a", 60, 2), *scan(120, 3, 12), *scan(180, 4, 13)]) == {
        0: [1, 10],
        60: [2, 10],
        180: [4, 13],
    }
    assert feeder.warnings == {"repeated_row": 2}


def test_backfill_in_parts_carries_holds_from_one_part_to_the_next():
    feeder = minutes()
    feeder.send(scan(DAY, 9, 99))
    feeder.send(scan(0, 1, 10))
    assert feeder.send([("a", 60, 2)]) == {60: [2, 10]}
    assert feeder.send([("a", DAY + 180, 8)]) == {DAY + 60: [9, 99]}


def test_a_reading_dated_years_ahead_does_not_close_later_rows_early():
    feeder = minutes(max_hold="1m")
    feeder.send([*scan(0, 1, 10), ("a", 9_000 * DAY, 5)])
    assert feeder.send([("a", 120, 2)]) == {}
    assert feeder.send([("b", 120, 11)]) == {120: [2, 11]}


def test_a_blank_cell_is_silence_and_a_bad_cell_ends_the_hold():
    wide = table([0, 60, 120], a=[1, 2, 3], b=[10, None, None])
    silent = wide.values != wide.values
    silent[2] = False
    rows = minutes().send(type(wide)(wide.tags, wide.values, wide.times, silent))
    assert rows == {0: [1, 10], 60: [2, 10], 120: [3, None]}


def test_the_grid_needs_times():
    with pytest.raises(InputError, match="rows need times"):
        minutes().send(table(a=[1], b=[2]))


@pytest.mark.parametrize("max_hold", [None, "3000d"])
@pytest.mark.parametrize(("interval", "span"), [("1ms", 3_000 * DAY), ("100ms", DAY // 3), ("1s", DAY // 3)])
def test_an_outage_is_left_as_a_gap_and_the_feed_resumes_at_once(interval, span, max_hold):
    feeder = Feeder(["a"], interval=interval, max_hold=max_hold)
    assert feeder.send([("a", 0, 1)]) == {0: [1]}
    assert feeder.send([("a", span, 2)]) == {span: [2]}
    assert feeder.warnings == {"feed_gap": 1}


def test_a_few_readings_cannot_expand_into_a_vast_grid():
    sparse = events([("a", second, 1) for second in range(0, 900 * 6_000, 900)])
    with pytest.raises(LimitError, match=r"would make [\d,]+ rows.*input.interval"):
        Feeder(["a"], interval="1s").send(sparse)


def test_a_year_of_a_tag_stored_every_eight_hours_is_within_the_limit():
    config = minutes(["a"]).config
    year = events([("a", second, 1) for second in range(0, 365 * DAY + 1, DAY // 3)])
    assert len(grid.as_rows(year, config, Warnings())) == 365 * 1_440 + 1


def test_open_readings_are_bounded(monkeypatch):
    monkeypatch.setattr(series, "MAX_OPEN_READINGS", 10)
    with pytest.raises(LimitError, match=r"input\.lateness"):
        minutes(lateness="1d").send([("a", second, 1) for second in range(11)])


def test_a_file_on_the_grid_keeps_its_labels_by_row():
    readings = events([("a", 0, 1), ("a", 120, 2)], targets=[(50, 0.5), (121, 0.7)])
    assert grid.as_rows(readings, minutes(["a"]).config, Warnings()).targets == [None, 0.5, 0.7]


@st.composite
def feeds(draw):
    """Time-ordered readings, near the grid's times and between them, with outages and bad values."""
    steps = st.sampled_from([0, 0, 0, 1, 2, 3, 27, 57, 58, 60, 60, 400])
    values = st.sampled_from([None, 0, 1, 1, 1, 2, 50])
    now, readings = 0, [(tag, 0, 1) for tag in "abc"]
    for tag, step, value in draw(st.lists(st.tuples(st.sampled_from("abc"), steps, values), min_size=5, max_size=40)):
        now += step
        # A good reading after a bad one of the same time amends its row, if that has closed.
        readings.append((tag, now, None if (tag, now, None) in readings else value))
    return readings


SETTINGS = st.fixed_dictionaries(
    {
        "features": st.sampled_from([None, ["a", "b", "c"], ["b", "a"]]),
        "max_hold": st.sampled_from([None, "0s", "90s", "5m"]),
        "lateness": st.sampled_from([None, "0s", "10m"]),
        "running": st.sampled_from([None, {"tag": "c", "above": 0}]),
        "frozen_after": st.sampled_from([None, 3]),
        "ranges": st.sampled_from([{}, {"a": [0, 10]}]),
    }
)


@settings(max_examples=150)
@given(feeds(), SETTINGS, st.data())
def test_splitting_a_feed_anywhere_and_resending_any_request_changes_no_row(readings, config, data):
    whole, split = minutes(**config), minutes(**config)
    whole.send(readings)
    cuts = sorted(data.draw(st.sets(st.integers(1, len(readings) - 1))))
    requests = [readings[start:stop] for start, stop in zip([0, *cuts], [*cuts, None], strict=True)]
    for number, request in enumerate(requests):
        split.send(request)
        for again in data.draw(st.lists(st.integers(0, number), max_size=2)):
            assert split.send(requests[again]) == {}

    def awaited(feeder):
        """A row does not wait for the tags that the model has no use for."""
        features = config["features"] or "abc"
        return [(place, [named.get(tag) for tag in features], status) for place, named, status in feeder.rows]

    assert awaited(split) == awaited(whole)


@given(feeds(), st.sampled_from([3, 90, 300]))
def test_rows_equal_the_rule_applied_one_cell_at_a_time(readings, hold):
    first = {}
    for tag, second, value in readings:
        if first.get((tag, second)) is None:
            first[tag, second] = value

    def cell(tag, at):
        own = [second for name, second in first if name == tag]
        near = [second for second in own if at <= second <= at + 3][:1]
        chosen = near or [second for second in own if at - hold <= second < at][-1:]
        return [first[tag, second] for second in chosen]

    expected = {}
    for at in range(0, readings[-1][1] + 4, 60):
        cells = [cell(tag, at) for tag in "abc"]
        if any(cells):
            expected[at] = [found[0] if found else None for found in cells]
    assert minutes(list("abc"), max_hold=f"{hold}s").send(readings, flush=True) == expected
