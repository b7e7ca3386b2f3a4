import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.feeding import Feeder, table


def polled(rows, tags="ab", step=60):
    return [(tag, step * row, row) for row in rows for tag in tags]


def compressed(count, chance, tags="abc", seed=0):
    spoken = np.random.default_rng(seed).random((count, len(tags))) < chance
    spoken[[0, -1]] = True
    return [(tags[tag], 60 * row, row) for row, tag in np.argwhere(spoken).tolist()]


def stale(feeder):
    return [second / 60 for second, _, status in feeder.rows if status == "stale"]


@pytest.mark.parametrize("as_table", [False, True])
def test_every_row_of_every_outage_of_a_polled_feed_is_stale(as_table):
    missed = [40, 60, 61, *range(90, 126), 150, *range(170, 175), 190]
    feeder = Feeder(["a", "b"], interval="1m")
    for row in (row for row in range(200) if row not in missed):
        feeder.send(table([60 * row], a=[row], b=[1]) if as_table else polled([row]))
        feeder.restart()
    assert stale(feeder) == missed


@pytest.mark.parametrize("chance", [0.03, 0.1, 0.3, 0.6, 0.8])
def test_a_compressed_feed_stays_quiet_until_it_is_really_away(chance):
    feeder, away = Feeder(list("abc"), interval="1m"), range(2000, 2300)
    feeder.send([reading for reading in compressed(3000, chance) if reading[1] // 60 not in away], flush=True)
    assert set(away) <= set(stale(feeder))
    assert stale(feeder) == list(np.arange(min(stale(feeder)), max(stale(feeder)) + 1))


def test_a_scan_that_is_slower_than_the_grid_is_no_outage():
    feeder = Feeder(["a", "b"], interval="1m")
    feeder.send(polled([*range(50), *range(60, 70)], step=300))
    assert stale(feeder) == list(range(246, 300))


def test_stale_rows_do_not_depend_on_how_the_readings_are_cut():
    readings = [reading for reading in compressed(400, 0.5) if not 200 <= reading[1] // 60 < 230]
    whole, split = Feeder(list("abc"), interval="1m"), Feeder(list("abc"), interval="1m")
    whole.send(readings)
    for reading in readings:
        split.send([reading])
    assert (split.rows, len(stale(split)) >= 30) == (whole.rows, True)


@st.composite
def shuffled_feeds(draw):
    """A tag's readings lie further apart than a clock jitters. The first and the last scan come first."""
    seconds = st.sets(st.sampled_from([60 * row + offset for row in range(1, 12) for offset in (-20, -7, 2, 11)]))
    values = st.sampled_from([None, 1, 2, 3])
    readings = [(tag, second, draw(values)) for tag in "ab" for second in sorted(draw(seconds))]
    return draw(st.permutations(readings)), draw(st.integers(1, 9))


@settings(max_examples=60)
@given(shuffled_feeds(), st.sampled_from([None, "3m"]))
def test_the_history_is_the_same_in_whatever_order_the_readings_come(feed, max_hold):
    (readings, size), ends = feed, [*polled([0, 12]), *polled(range(13), "c")]
    whole, late = (Feeder(list("abc"), interval="1m", max_hold=max_hold) for _ in range(2))
    whole.send(ends + readings)
    late.send(ends)
    for start in range(0, len(readings), size):
        assert late.send(readings[start : start + size]) == {}
    assert late.history() == whole.history()
    late.send(ends + readings[::2])
    assert (len(late.admitted.amended), set(late.warnings)) == (0, {"repeated_row"})


def test_a_backfill_may_come_one_tag_at_a_time():
    feeder = Feeder(["a", "b"], interval="1m")
    feeder.send(polled([5000]))
    feeder.send(polled(range(3), "a"))
    feeder.send(polled([0, 2], "b"))
    assert list(feeder.history().values())[:3] == [{"a": 0, "b": 0}, {"a": 1, "b": 0}, {"a": 2, "b": 2}]


@pytest.mark.parametrize("interval", [None, "1m"])
def test_a_good_reading_takes_the_place_of_a_bad_one_but_not_of_another(interval):
    feeder = Feeder(["a", "b"], interval=interval)
    feeder.send(table([0, 60], a=[1, 2], b=[None, 5]))
    feeder.send(table([0], a=[9], b=[4], other=[7]))
    assert feeder.history() == {
        0: {"a": 1, "b": 4, "other": 7},
        60: {"a": 2, "b": 5} | ({"other": 7} if interval else {}),
    }
    assert (feeder.warnings["changed_reading"], feeder.warnings["late_reading"]) == (1, 2)
