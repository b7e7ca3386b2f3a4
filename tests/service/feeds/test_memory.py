"""A feed reads a small delivery by what its earlier ones have proved, and never mixes two clocks."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.support.bench import TESTER, Bench, FeedBench, post_batch, restarted
from tests.support.exports import refusal
from trimtab_service.api import posting
from trimtab_service.core.admin.feeds import put_feed
from trimtab_service.core.feeds.setup import Address
from trimtab_service.core.log.lookup import look_up
from trimtab_service.storage.rows import readings
from trimtab_service.times import iso_time, micros_of

MODEL = {"task": "regression", "target": "Q", "features": ["a"]}
ZONE = "Europe/Amsterdam"
CHANGE = datetime(2025, 10, 26, 1, tzinfo=UTC)


def send(model, text):
    return post_batch(restarted(model.service), Address("model", model.name), text.encode())


def send_lab(model, text):
    return posting.post_labels(model.service, model.name, text.encode())


def stored(model):
    """The first tag's readings, by time."""
    feed = look_up(model.service, model.name).feed
    with model.service.db.read() as connection:
        table = readings.between(connection, feed, 0, feed.stats.rows)
    return dict(zip(map(iso_time, table.times.tolist()), table.values[:, 0].tolist(), strict=True))


def test_the_date_order_and_the_decimal_mark_are_remembered(service):
    model, small = Bench(service, MODEL), "Time;a\n01/04/2025 06:00;1,234\n"
    assert refusal(send, model, small) == "input.day_first"
    send(model, "Time;a\n31/03/2025 06:00;1,5\n")
    assert send(model, small)["warnings"] == []
    assert stored(model) == {"2025-03-31T06:00:00Z": 1.5, "2025-04-01T06:00:00Z": 1.234}


def test_the_lab_has_a_date_order_of_its_own(service):
    model, small = Bench(service, MODEL), "Sampled,Q\n04/01/2025 06:00,2\n"
    send(model, "Time,a\n31/03/2025 06:00,1\n01/04/2025 06:00,2\n")
    assert refusal(send_lab, model, small) == "input.day_first"
    send_lab(model, "Sampled,Q\n03/31/2025 06:00,1\n")
    send_lab(model, small)
    assert sorted(label["timestamp"] for label in model.labels()) == list(stored(model))


def test_senders_that_disagree_leave_the_question_open(service):
    model = Bench(service, MODEL)
    send(model, "Time,a\n30/03/2025 06:00,1\n")
    send(model, "Time,a\n03/31/2025 06:00,1\n")
    assert refusal(send, model, "Time,a\n01/04/2025 06:00,1\n") == "input.day_first"


@pytest.mark.parametrize("day", [18, 19], ids=["ends its day", "starts its day"])
def test_a_lone_midnight_follows_the_feed(service, day):
    model = Bench(service, MODEL)
    for number, stamp in enumerate(["18 22:00", "18 23:00", f"{day} 00:00", "19 01:00"]):
        send(model, f"Time,a\n2025-08-{stamp},{number}\n")
    assert list(stored(model).items())[2:] == [("2025-08-19T00:00:00Z", 2), ("2025-08-19T01:00:00Z", 3)]


@pytest.mark.parametrize("shared", [False, True], ids=["own feed", "shared feed"])
@pytest.mark.parametrize("lab_first", [False, True], ids=["readings first", "lab first"])
@pytest.mark.parametrize(("of_readings", "of_lab"), [("Z", ""), ("", "Z")], ids=["zoneless lab", "zoneless readings"])
def test_zoned_and_zoneless_times_never_mix(service, shared, lab_first, of_readings, of_lab):
    door = FeedBench(service) if shared else Bench(service, MODEL)
    if shared:
        door.add(MODEL)
    steps = [
        lambda: door.post([{"timestamp": f"2025-03-04T06:00:00{of_readings}", "a": 1}]),
        lambda: door.label({"timestamp": f"2025-03-04T06:00:00{of_lab}", "analysis": "Q", "value": 1}),
    ]
    first, second = steps[:: -1 if lab_first else 1]
    first()
    assert refusal(second) == "input.timezone"


def test_rows_that_came_before_the_zone_was_set_still_meet_their_samples(service):
    model = Bench(service, MODEL)
    send(model, "Time,a\n" + "".join(f"2025-03-04 {hour:02}:00,{hour}\n" for hour in range(10)))
    model.configure(MODEL | {"input": {"timezone": ZONE}})
    model.label({"timestamp": "2025-03-04T05:00:00Z", "value": 1})
    assert stored(model)[model.labels()[0]["timestamp"]] == 6


@pytest.mark.parametrize("shared", [False, True], ids=["own feed", "shared feed"])
def test_results_that_came_before_the_zone_was_set_still_meet_their_rows(service, shared):
    door, zoned = FeedBench(service) if shared else Bench(service, MODEL), {"input": {"timezone": "Etc/GMT-3"}}
    models = [door.add(MODEL) if shared else door]
    result = {"timestamp": "2025-03-04 09:00", "analysis": "Q", "value": 1}
    door.label(result)
    if shared:
        put_feed(service, door.name, zoned, TESTER)
    else:
        door.configure(MODEL | zoned)
    door.post([{"timestamp": f"2025-03-04T{hour:02}:00:00Z", "a": hour} for hour in range(12)])
    door.label(result)
    for model in [*models, *([door.add(MODEL)] if shared else [])]:
        assert model.work()["feed"]["zoneless"] is False
        assert [(label["timestamp"], label["row"]) for label in model.labels()] == [("2025-03-04T06:00:00Z", 6)]


def test_a_sample_in_the_hour_that_repeats_is_set_aside(service):
    model = Bench(service, MODEL | {"input": {"timezone": ZONE}})
    model.post([{"timestamp": f"2025-10-26T{hour:02}:30:00Z", "a": hour} for hour in range(4)])
    send_lab(model, "Sample No,Sampled,Q\nS1,2025-10-26 02:30,1\nS2,2025-10-26 03:30,2\n")
    assert [(label["value"], label["outcome"]) for label in model.labels(held=True)] == [(1, "hour_repeats")]
    send_lab(model, "Sample No,Sampled,Q\nS1,2025-10-26 02:30+01:00,1\n")
    assert (model.labels(held=True), sorted(label["row"] for label in model.labels())) == ([], [1, 2])


def local(moment):
    return f"{moment.astimezone(ZoneInfo(ZONE)):%Y-%m-%d %H:%M:%S}"


@pytest.mark.parametrize(("minutes", "size"), [(20, 1), (20, 2), (10, 5), (60, 1)])
@pytest.mark.parametrize("habit", ["once", "twice", "overlapping", "long"])
def test_a_live_feed_in_local_time_keeps_the_hour_that_repeats(service, minutes, size, habit):
    model = Bench(service, MODEL | {"input": {"timezone": ZONE}})
    moments = [CHANGE + timedelta(minutes=past) for past in range(-120, 121, minutes)]
    rows = [(local(moment), number) for number, moment in enumerate(moments)]
    for start in range(0, len(rows), size):
        part = rows[max(start - 2 * (habit == "overlapping"), 0) : start + size]
        header, key = ("tag,time,value\n", "a,") if habit == "long" else ("time,a\n", "")
        for _ in range(1 + (habit == "twice")):
            reply = send(model, header + "".join(f"{key}{stamp},{value}\n" for stamp, value in part))
            assert "repeated_time" not in [warning["code"] for warning in reply["warnings"]]
    assert stored(model) == {iso_time(micros_of(moment)): number for number, moment in enumerate(moments)}


def test_after_an_outage_the_wall_clock_tells_the_pass(service):
    now = CHANGE + timedelta(minutes=30)
    model = Bench(replace(service, now=lambda: micros_of(now)), MODEL | {"input": {"timezone": ZONE}})
    for moment in (CHANGE - timedelta(minutes=90), now):
        send(model, f"time,a\n{local(moment)},1\n")
    assert list(stored(model))[-1] == "2025-10-26T01:30:00Z"
