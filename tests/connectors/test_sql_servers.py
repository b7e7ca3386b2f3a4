"""The SQL source and sink on each database, with what its driver and its types do differently."""

from contextlib import contextmanager
from datetime import timedelta

import pytest
from sqlalchemy import create_engine, text
from sqlalchemy.dialects import mssql, oracle
from sqlalchemy.schema import CreateTable

from tests.connectors.rig import minute
from trimtab_service.connectors.report import Report
from trimtab_service.connectors.settings import SqlSinkSettings
from trimtab_service.connectors.sql import source
from trimtab_service.connectors.sql.sink import SqlHistorian

QUERY = "select stamp as timestamp, A, B from history where stamp > :since order by stamp"
FORMER_TABLE = """create table trimtab_predictions (model varchar(128), timestamp {time}, value double precision,
    lower double precision, upper double precision, class varchar(256), status varchar(64), version bigint,
    primary key (model, timestamp))"""


@pytest.fixture(params=["sqlite", "postgres", "mariadb"])
def url(request, tmp_path):
    is_file = request.param == "sqlite"
    return f"sqlite:///{tmp_path}/plant.db" if is_file else request.getfixturevalue(request.param).new_url()


@contextmanager
def connected(url):
    engine = create_engine(url, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        yield lambda statement, rows=None: connection.execute(text(statement), rows)
    engine.dispose()


def fill(sql, kind, count):
    sql(f"create table history (stamp {kind} primary key, A float8, B float8)")
    rows = [{"stamp": minute(at / 60).replace(tzinfo=None), "a": at % 7} for at in range(count)]
    sql("insert into history values (:stamp, :a, 1)", rows)


def prediction(milliseconds, value, **more):
    time = minute(0) + timedelta(milliseconds=milliseconds)
    return {"timestamp": time.isoformat(), "value": value, "status": "ok", "version": 1, **more}


def sink(url, model="c4"):
    report = Report("sink", "out", "predictions")
    return SqlHistorian(SqlSinkSettings(name="out", kind="sql", model=model, database=url), report), report


def write(url, *predictions, model="c4"):
    historian, report = sink(url, model)
    try:
        historian.check()
        historian.write(predictions)
        historian.beat(1)
    finally:
        historian.close()
    return report


def test_the_sink_keeps_fractions_and_never_changes_a_row(url):
    doubtful = {"status": "faulty_tag", "tag": "温度 °C", "without": ["温度 °C", "B"], "off_spec": 0.25}
    assert write(url, prediction(0, 1.1), prediction(250, 2.2, **doubtful)).warnings == 0
    assert write(url, prediction(0, 9.0), prediction(250, 2.2, **doubtful), prediction(500, 3.3)).warnings == 1
    write(url, prediction(0, 4.4), model="C4")
    with connected(url) as sql:
        rows = sql("select * from trimtab_predictions order by value").all()
    assert [row.value for row in rows] == [1.1, 2.2, 3.3, 4.4]
    assert str(rows[1].timestamp) == "2025-04-30 00:00:00.250000"
    assert (rows[1].off_spec, rows[1].tag, rows[1].without) == (0.25, "温度 °C", "温度 °C, B")


def test_a_table_of_the_former_shape_is_given_what_it_lacks(url):
    with connected(url) as sql:
        sql(FORMER_TABLE.format(time="timestamptz" if url.startswith("postgres") else "datetime"))
        for _ in range(2):
            write(url, prediction(100, 1.0), prediction(200, 2.0, off_spec=0.5))
        assert sql("select value, off_spec from trimtab_predictions order by value").all() == [(1, None), (2, 0.5)]


def test_an_account_that_may_only_add_rows_writes_the_columns_that_there_are(postgres, caplog):
    with connected(url := postgres.new_url()) as sql:
        sql(FORMER_TABLE.format(time="timestamp"))
        sql("create table trimtab_heartbeats (model text, heartbeat int, written_at timestamp)")
        sql("create role clerk login; grant select, insert on trimtab_predictions to clerk")
        sql("grant select, insert, update on trimtab_heartbeats to clerk")
        write(url.replace("trimtab@", "clerk@"), prediction(0, 1.0, off_spec=0.5))
        assert sql("select value from trimtab_predictions").all() == [(1,)]
    assert "ALTER TABLE trimtab_predictions ADD off_spec" in caplog.text


@pytest.mark.parametrize(("dialect", "kind"), [(mssql, "DATETIME2(6)"), (oracle, "TIMESTAMP")])
def test_the_time_column_is_declared_with_fractions_on_databases_that_are_not_run(dialect, kind):
    table = sink("sqlite://")[0]._predictions
    assert f"timestamp {kind} NOT NULL" in str(CreateTable(table).compile(dialect=dialect.dialect()))


def test_mariadb_sends_each_row_about_once(rig, mariadb, monkeypatch):
    monkeypatch.setattr(source, "PAGE_CELLS", 300)
    rig.model()
    with connected(url := mariadb.new_url()) as sql:
        fill(sql, "datetime(6)", 2000)
        rig.write([{"kind": "sql", "database": url, "query": QUERY}], [{"name": "out", "kind": "sql", "database": url}])
        ((_, before),) = mariadb.run("show global status like 'Rows_sent'")
        rig.catch_up()
        ((_, after),) = mariadb.run("show global status like 'Rows_sent'")
        assert sql("select count(*) from trimtab_predictions").scalar() == rig.counts()["rows"] == 2000
    # Had each page brought the rest of the table, it would be 20,000.
    assert 2000 < int(after) - int(before) < 4000


def test_a_cast_of_since_is_bound_and_pgbouncer_may_stand_between(rig, postgres, monkeypatch):
    monkeypatch.setattr(source, "PAGE_CELLS", 60)
    rig.model()
    with postgres.pooled_url() as url, connected(url) as sql:
        sql("create table history as select timestamp '2025-04-30' + n * interval '1 s' as stamp, n % 7 as A, 1 as B "
            "from generate_series(0, 299) as n")  # fmt: skip
        query = QUERY.replace(":since", ":since::timestamp")
        rig.write([{"kind": "sql", "database": url, "query": query}])
        assert rig.catch_up()["sql"].errors == 0
        historian, _ = sink(url)
        for at in range(15):
            historian.write([prediction(at, 1.0)])
        historian.close()
        assert sql("select count(*) from trimtab_predictions").scalar() == 15
    assert rig.counts()["rows"] == 300


def test_a_time_whose_zone_oracles_driver_drops_is_refused(rig, monkeypatch):
    monkeypatch.setattr(source, "_kinds", lambda result: ["<DbType DB_TYPE_TIMESTAMP_TZ>", "", ""])
    rig.model()
    rig.sql("create table history (stamp, A, B)")
    rig.write([{"kind": "sql", "database": "sqlite:///plant.db", "query": QUERY}])
    assert "at time zone 'UTC'" in rig.check()[0][1]
