from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from sqlalchemy import create_engine, text

from tests.connectors.rig import START, minute, record_readings, stamp
from tests.support.servers import eventually
from trimtab_service.connectors import clock
from trimtab_service.connectors.sql import source
from trimtab_service.times import micros_of

WIDE = {
    "kind": "sql",
    "database": "sqlite:///plant.db",
    "query": "select stamp as timestamp, A, B from history where stamp > :since order by stamp",
    "start": stamp(-1),
}


def add_rows(rig, minutes, spell=stamp):
    rig.sql("create table if not exists history (stamp, A, B)")
    rig.sql("insert into history values (?, ?, ?)", [(spell(at), at % 7, at % 5) for at in minutes])


def times(rig):
    return sorted(prediction["timestamp"] for prediction in rig.predictions())


@pytest.mark.parametrize(
    ("spell", "since", "zone"),
    [
        (stamp, ":since", None),
        (lambda at: f"{minute(at):%Y-%m-%d %H:%M:%S}", ":since", None),
        (
            lambda at: f"{minute(at).astimezone(ZoneInfo('America/Chicago')):%Y-%m-%dT%H:%M}",
            ":since",
            "America/Chicago",
        ),
        (lambda at: minute(at).astimezone(timezone(timedelta(hours=-5))).isoformat(), ":since", None),
        (lambda at: int(minute(at).timestamp() * 1000), ":since_ms", None),
    ],
    ids=["utc", "spaced", "local", "offset", "epoch"],
)
def test_every_row_counts_once_however_times_are_spelled(rig, monkeypatch, spell, since, zone):
    monkeypatch.setattr(source, "PAGE_CELLS", 400)
    rig.model(input={"timezone": zone})
    rig.write([WIDE | {"query": WIDE["query"].replace(":since", since)}])
    add_rows(rig, range(400), spell)
    assert rig.catch_up()["sql"].count == 400
    add_rows(rig, range(400, 420), spell)
    rig.catch_up()
    assert times(rig) == [stamp(at) for at in range(420)]


def at_offset(at, hours):
    return minute(at).astimezone(timezone(timedelta(hours=hours))).isoformat()


@pytest.mark.parametrize("limit", ["", " limit 25"])
@pytest.mark.parametrize(
    "spell",
    [
        lambda at: at_offset(at, 2 if at == 0 else 1),
        lambda at: at_offset(at, 2 if at < 210 else -5),
        lambda at: at_offset(at, at % 2 * 3),
        lambda at: stamp(at).replace("T", "T" if at < 210 else " "),
    ],
    ids=["one stray row", "a writer moves west", "two writers", "a space for the T"],
)
def test_text_times_lose_no_row_when_their_spelling_changes(rig, monkeypatch, spell, limit):
    monkeypatch.setattr(source, "PAGE_CELLS", 400)
    rig.model()
    rig.write([WIDE | {"query": WIDE["query"] + limit, "overlap": "5m"}])
    for minutes in (range(200), range(200, 220), range(220, 240)):
        add_rows(rig, minutes, spell)
        rig.catch_up()
    assert times(rig) == [stamp(at) for at in range(240)]


AUTUMN = (datetime(2025, 10, 26, tzinfo=UTC) - START) // timedelta(minutes=1)


def in_berlin(at):
    return f"{minute(at).astimezone(ZoneInfo('Europe/Berlin')):%Y-%m-%d %H:%M:%S}"


@pytest.mark.parametrize("page", [200, 5000])
def test_a_back_fill_in_local_time_has_both_passes_of_the_autumn_hour(rig, monkeypatch, page):
    monkeypatch.setattr(source, "PAGE_CELLS", page)
    rig.model(input={"timezone": "Europe/Berlin"})
    rig.write([WIDE])
    add_rows(rig, minutes := range(AUTUMN - 50, AUTUMN + 170), in_berlin)
    assert rig.catch_up()["sql"].warnings == 0
    assert times(rig) == [stamp(at) for at in minutes]


def test_live_rows_at_uneven_local_times_are_put_in_their_pass_of_the_autumn_hour(rig, monkeypatch):
    rig.model(input={"timezone": "Europe/Berlin"})
    rig.write([WIDE | {"every": "0.05s"}])
    minutes = range(AUTUMN - 14, AUTUMN + 140, 7)
    add_rows(rig, [], in_berlin)
    monkeypatch.setattr(clock, "now", lambda: micros_of(minute(at)))
    at = minutes[0]
    with rig.running():
        for count, at in enumerate(minutes, 1):
            add_rows(rig, [at], in_berlin)
            eventually(lambda count=count: len(times(rig)) == count)
    assert times(rig) == [stamp(at) for at in minutes]


def test_times_without_a_zone_are_not_passed_off_as_utc(rig, monkeypatch):
    sent = record_readings(monkeypatch)
    rig.model()
    rig.write([WIDE])
    add_rows(rig, [0], in_berlin)
    rig.catch_up()
    assert sent["A"] == {"2025-04-30T02:00:00": 0}


def test_a_row_that_commits_late_counts_and_a_wrong_clock_costs_only_its_row(rig):
    rig.model()
    rig.write([WIDE])
    add_rows(rig, [*range(50), *range(51, 90), 40_000_000])
    rig.catch_up()
    add_rows(rig, [50, *range(90, 100)])
    rig.catch_up()
    assert times(rig) == [stamp(at) for at in range(100)]


def test_a_query_with_its_own_limit_is_read_to_the_end(rig):
    rig.model()
    rig.write([WIDE | {"query": WIDE["query"] + " limit 25"}])
    add_rows(rig, range(100))
    rig.catch_up()
    assert rig.counts()["rows"] == 100


def test_a_long_table_is_never_cut_inside_a_scan_and_its_quality_is_obeyed(rig, monkeypatch):
    monkeypatch.setattr(source, "PAGE_CELLS", 40)
    rig.trained()
    rig.sql("create table history (DateTime, TagName, Value, OPCQuality)")
    rows = [
        (stamp(at), tag, at % size, 0 if at == 9 else 192) for at in range(20) for tag, size in (("A", 7), ("B", 5))
    ]
    rig.sql("insert into history values (?, ?, ?, ?)", rows)
    rig.write([WIDE | {"query": "select * from history where DateTime > :since order by DateTime"}])
    rig.catch_up()
    assert [each["status"] for each in rig.predictions()[60:]] == ["ok"] * 9 + ["no_data"] + ["ok"] * 10


def test_lab_results_come_at_their_result_time_and_a_retest_replaces(rig):
    rig.model()
    add_rows(rig, range(600))
    rig.sql("create table lims (sample_id, sampled_at, result_at, value)")
    results = [(f"S{at}", stamp(at), stamp(at + 25), at % 7 + at % 5) for at in range(0, 570, 19)]
    rig.sql("insert into lims values (?, ?, ?, ?)", results)
    lab = WIDE | {"name": "lab", "labels": True, "query": "select * from lims where result_at > :since"}
    rig.write([WIDE, lab])
    rig.catch_up()
    predictions = rig.predictions()
    assert all(each["value"] is None for each in predictions[:26])
    assert predictions[-1]["value"] == pytest.approx(599 % 7 + 599 % 5, abs=1)

    rig.sql(f"update lims set value = 3.5, result_at = '{stamp(590)}' where sample_id = 'S19'")
    assert rig.catch_up()["lab"].count == 1
    assert [label["value"] for label in rig.labels() if label["sample_id"] == "S19"] == [3.5]
    assert rig.counts()["labels"] == len(results)


def test_a_result_without_a_sample_time_costs_only_itself_but_a_wrong_query_costs_nothing(rig):
    rig.model()
    rig.sql("create table lims (sampled_at, result_at, value)")
    rig.sql(
        "insert into lims values (?, ?, ?)", [(None if at == 0 else stamp(at), stamp(at + 9), at) for at in range(4)]
    )
    rig.write([WIDE | {"labels": True, "query": "select result_at, value from lims where result_at > :since"}])
    assert rig.once()["sql"].failures
    rig.write([WIDE | {"labels": True, "query": "select * from lims where result_at > :since"}])
    assert rig.catch_up()["sql"].errors == 1
    assert [label["value"] for label in rig.labels()] == [1, 2, 3]


@pytest.mark.parametrize("kind", ["timestamp", "timestamptz"])
def test_postgresql_as_source_and_sink_with_a_transaction_that_commits_late(rig, postgres, kind):
    url = postgres.new_url()
    engine = create_engine(url, connect_args={"options": "-c timezone=UTC"})
    insert = text("insert into history values (:stamp, 1.5, :b)")
    rig.trained(input={"timezone": "UTC"})
    session_elsewhere = f"{url}?options=-c%20timezone%3DAmerica/Chicago"
    rig.write([WIDE | {"database": session_elsewhere}], [{"name": "out", "kind": "sql", "database": url}])
    with engine.connect() as slow, engine.connect() as quick:
        quick.execute(text(f"create table history (stamp {kind}, A numeric, B float8)"))
        quick.execute(insert, [{"stamp": minute(at), "b": at % 5} for at in range(400) if at != 390])
        quick.commit()
        slow.execute(insert, {"stamp": minute(390), "b": None})
        rig.catch_up()
        slow.commit()
        rig.catch_up()
        written = quick.execute(text("select value, status from trimtab_predictions order by timestamp")).all()
    engine.dispose()
    issued = sorted(rig.predictions(), key=lambda each: each["timestamp"])
    assert [each["timestamp"] for each in issued] == [stamp(at) for at in range(-60, 400)]
    assert written == [(each["value"], each["status"]) for each in issued]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"database": "sqlite:///plnt.db"}, "plnt.db does not exist"),
        ({"database": "plant.db"}, "must be a URL"),
        ({"database": "mssql+pymssql://127.0.0.1:1/x"}, "pip install pymssql"),
        ({"database": "mysql+mysqlconnector://127.0.0.1:1/x"}, "pip install mysql-connector-python"),
        ({"database": "mysql://127.0.0.1:1/x"}, "pip install mysqlclient"),
        ({"query": "select stamp, C from history where stamp > :since"}, "no such column: C"),
        ({"query": "select 'noon' as timestamp, A from history where stamp > :since"}, "'noon' is not a time"),
        ({"time_column": "when"}, "`time_column`"),
        ({"model": "absent"}, "does not have the model absent"),
    ],
)
def test_the_check_names_the_cause_and_moves_nothing(rig, change, cause):
    rig.model()
    add_rows(rig, range(5))
    rig.write([WIDE, WIDE | {"name": "bad"} | change], [{"kind": "sql", "database": "sqlite:///plant.db"}])
    (good, _), (bad, found), (sink, _) = rig.check()
    assert (good, bad, sink) == (True, False, True)
    assert cause in found
    assert rig.counts()["rows"] == 0
    assert {path.name for path in rig.folder.iterdir()} == {"connect.toml", "plant.db"}
    assert rig.sql("select name from sqlite_master") == [("history",)]


def test_a_long_query_in_the_wrong_order_is_refused(rig, monkeypatch):
    monkeypatch.setattr(source, "PAGE_CELLS", 400)
    rig.model()
    add_rows(rig, range(400))
    rig.write([WIDE | {"query": WIDE["query"] + " desc"}])
    assert "order by timestamp" in str(rig.once()["sql"].failures)
    assert rig.counts()["rows"] == 0


def test_a_class_reaches_the_table_as_text_and_old_predictions_move_no_heartbeat(rig):
    hostile = "x'); drop table trimtab_predictions; --"
    rig.model(task="classification", batch_size=10)
    rows = [{"timestamp": stamp(at), "A": at % 2, "target": hostile if at % 2 else "fine"} for at in range(60)]
    rig.client.predict(rig.name, rows)
    rig.counts()
    rig.client.predict(rig.name, [{"timestamp": stamp(60), "A": 1}])
    rig.write(sinks=[{"kind": "sql", "database": "sqlite:///plant.db", "start": stamp(60)}])
    rig.catch_up()
    assert rig.sql('select "class", value from trimtab_predictions') == [(hostile, None)]
    assert rig.sql("select * from trimtab_heartbeats") == []


FORECASTS = {
    "kind": "sql",
    "database": "sqlite:///plant.db",
    "forecast": True,
    "table": "ahead",
    "heartbeat_table": "beats",
}


def test_a_sink_writes_the_far_end_of_the_forecast_at_the_time_that_it_is_for(rig):
    rig.model(algorithm="steady", labels={"dead_time": "5m"})
    rig.client.predict(rig.name, [{"timestamp": stamp(at), "A": at % 7} for at in range(60)])
    rig.client.label(rig.name, [{"timestamp": stamp(at + 5), "value": 2 * (at % 7)} for at in range(40)])
    rig.counts()
    rig.client.predict(rig.name, [{"timestamp": stamp(60), "A": 4}])
    rig.write(sinks=[FORECASTS])
    rig.catch_up()
    ((time, value, status),) = rig.sql("select timestamp, value, status from ahead")
    assert (time[:16].replace(" ", "T"), value, status) == (stamp(65)[:16], pytest.approx(8, abs=0.2), "ok")


def test_a_classifier_has_no_forecast_for_a_sink(rig):
    rig.model(task="classification")
    rig.write(sinks=[FORECASTS])
    assert "Only a regressor has a forecast" in str(rig.check())


def test_a_model_that_is_made_anew_is_fed_and_written_from_its_start(rig):
    rig.model()
    add_rows(rig, range(200))
    rig.write([WIDE], [{"name": "out", "kind": "sql", "database": "sqlite:///plant.db"}])
    rig.catch_up()
    rig.client.request("DELETE", rig.name)
    rig.sql("delete from trimtab_predictions")
    rig.model()
    rig.catch_up()
    assert rig.sql("select count(*) from trimtab_predictions") == [(200,)]
