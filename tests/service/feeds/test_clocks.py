"""One wrong clock costs its own readings. An outage is a gap."""

from dataclasses import replace
from datetime import timedelta

import orjson
import pytest

from tests.support.bench import Bench, post_batch
from tests.support.feeds import START, minute
from trimtab.base.errors import LimitError
from trimtab_service.core.feeds.locking import Sender
from trimtab_service.core.feeds.setup import Address
from trimtab_service.core.queries.predictions import latest
from trimtab_service.storage.stats import FeedStats
from trimtab_service.times import DAY, MINUTE, micros_of

GRIDS = pytest.mark.parametrize("reading", [{}, {"interval": "1m"}], ids=["as sent", "on a grid"])


class Plant:
    """A model on a service whose wall clock stands at some minute."""

    def __init__(self, service, reading):
        self.minute = 0
        clocked = replace(service, now=lambda: micros_of(START) + int(self.minute * MINUTE))
        self.model = Bench(clocked, {"task": "regression", "features": ["a"], "input": reading})

    def send(self, *times):
        """The codes of the warnings."""
        rows = [{"timestamp": time if isinstance(time, str) else minute(time), "a": 1} for time in times]
        return [warning["code"] for warning in self.model.post(rows)["warnings"]]

    def live(self, minutes):
        for self.minute in minutes:
            assert self.send(self.minute) == []

    @property
    def times(self):
        return [item["timestamp"] for item in self.model.predictions()]


@GRIDS
@pytest.mark.parametrize("before", [0, 1, 5])
@pytest.mark.parametrize("wrong", [minute(28 * 60), "2099-01-01T00:00:00Z", "1970-01-01T00:00:00Z"])
def test_one_wrong_time_costs_only_its_reading(service, reading, before, wrong):
    plant = Plant(service, reading)
    plant.live(range(before))
    codes = plant.send(wrong)
    if not before and wrong == minute(28 * 60):
        # A first reading a day ahead may be a simulator's. The next one shows that it was not.
        assert codes + plant.send(0) == ["clock_put_right"]
        plant.live(range(1, 8))
        assert plant.times[-8:] == [minute(time) for time in range(8)]
        assert latest(plant.model.service, plant.model.name)["timestamp"] == minute(7)
        assert plant.model.status()["feed"]["last"] == minute(7)
        return
    assert codes == ["stray_reading" if wrong.startswith("1970") else "future_reading"]
    plant.live(range(before, 8))
    assert plant.times == [minute(time) for time in range(8)]


@GRIDS
def test_a_wrong_time_among_right_ones_is_dropped_alone(service, reading):
    plant = Plant(service, reading)
    plant.minute = 2
    assert sorted(plant.send("1970-01-01T00:00:00Z", 0, 1, 2, 28 * 60)) == ["future_reading", "stray_reading"]
    assert plant.times == [minute(time) for time in range(3)]


@GRIDS
def test_a_simulator_that_runs_steadily_ahead_is_let_be(service, reading):
    plant = Plant(service, reading)
    for start in range(0, 6000, 600):
        assert plant.send(*range(start, start + 600)) == []
    assert plant.model.status()["counts"]["rows"] == 6000


@pytest.mark.parametrize("interval", ["1s", "100ms"])
def test_after_an_outage_the_feed_resumes_at_once_and_shows_a_gap(service, interval):
    plant, step = Plant(service, {"interval": interval}), 1 / 60 if interval == "1s" else 1 / 600
    plant.live([0, step])
    plant.minute = 480
    assert plant.send(480) == ["feed_gap"]
    plant.live([480 + step])
    assert plant.times == [minute(time) for time in (0, step, 480, 480 + step)]


def test_a_small_body_of_sparse_readings_is_refused_before_it_becomes_millions_of_rows(service):
    model = Bench(service, {"task": "regression", "input": {"interval": "1s"}})
    times = [(START + timedelta(seconds=999 * step)).isoformat() for step in range(4500)]
    body = orjson.dumps({"columns": ["timestamp", "a"], "data": [[time, 1] for time in times]})
    with pytest.raises(LimitError, match="Send a shorter span"):
        post_batch(service, Address("model", model.name), body)
    assert len(model.post([{"timestamp": time, "a": 1} for time in times[:2]])["predictions"]) == 1000


def test_old_rows_that_are_sent_again_do_not_make_a_dead_feed_look_alive(service):
    plant = Plant(service, {})
    plant.live(range(5))
    plant.minute = 60
    plant.send(3, 4)
    assert "stale_feed" in [item["code"] for item in plant.model.status()["attention"]]
    plant.live([61])
    assert "stale_feed" not in [item["code"] for item in plant.model.status()["attention"]]


def test_a_history_that_was_given_up_is_called_incomplete_for_a_week():
    stats = FeedStats()
    Sender(loading={"done": 10, "total": 99}).note_in(stats, 100 * DAY)
    Sender().note_in(stats, 106 * DAY)
    assert stats.loading == {"done": 10, "total": 99}
    Sender().note_in(stats, 108 * DAY)
    assert stats.loading is None
