"""Several sources on one grid."""

import pytest

from tests.connectors.rig import stamp
from tests.support.servers import eventually
from trimtab_service.client import Client, ServiceError
from trimtab_service.connectors import jobs
from trimtab_service.connectors.sql import source

GRID = {"input": {"interval": "1m"}}


def table(tag, **more):
    query = f"select stamp as timestamp, '{tag}' as tag, value from history where stamp > :since order by stamp"
    return {"name": tag, "kind": "sql", "database": f"sqlite:///{tag}.db", "query": query, "every": "50ms", **more}


def add(rig, tag, minutes):
    rig.sql("create table if not exists history (stamp, value)", file=f"{tag}.db")
    rows = [(stamp(at), at % {"A": 7, "B": 5}[tag]) for at in minutes]
    rig.sql("insert into history values (?, ?)", rows, file=f"{tag}.db")


def values(rig):
    return [each["value"] for each in rig.predictions()[60:]]


def test_two_sources_back_fill_in_step(rig, monkeypatch):
    monkeypatch.setattr(source, "PAGE_CELLS", 200)
    rig.trained(**GRID)
    add(rig, "A", range(300))
    add(rig, "B", range(300))
    rig.write([table("A"), table("B", query="select stamp, value as B from history where stamp > :since order by 1")])
    rig.catch_up()
    assert values(rig) == pytest.approx([at % 7 + at % 5 for at in range(300)], abs=0.4)


def test_one_page_is_held_while_the_service_is_away_and_it_is_cut_if_too_large(rig, monkeypatch):
    monkeypatch.setattr(source, "PAGE_CELLS", 400)
    monkeypatch.setattr(jobs, "pause_after", lambda failures: 0.001)
    rig.model()
    add(rig, "A", range(300))
    rig.write([table("A")])
    fetch, predict, fetched, away = source.SqlStore.fetch, Client.predict, [], [True]

    def refusing(client, model, body, *rest):
        if away or len(body) > 2000:
            raise ServiceError("Not now.", 503 if away else 413)
        return predict(client, model, body, *rest)

    monkeypatch.setattr(Client, "predict", refusing)
    monkeypatch.setattr(source.SqlStore, "fetch", lambda *given, **named: fetched.append(1) or fetch(*given, **named))
    with rig.running() as connector:
        eventually(lambda: connector.reports[0].errors > 20)
        assert len(fetched) == 1
        away.clear()
        eventually(lambda: rig.counts()["rows"] == 300)


def test_a_lost_source_is_null_while_the_other_goes_on(rig):
    rig.trained(**GRID)
    add(rig, "A", range(10))
    add(rig, "B", range(10))
    rig.write([table("A"), table("B", patience="200ms")])
    with rig.running() as connector:
        eventually(lambda: len(values(rig)) == 10)
        rig.sql("alter table history rename to away", file="B.db")
        eventually(lambda: connector.reports[1].failures)
        add(rig, "A", range(10, 40))
        eventually(lambda: len(values(rig)) >= 38)
        assert not connector.reports[0].failures
    # A model bridges a few missing readings by itself.
    assert {each["status"] for each in rig.predictions()[60 + 16 :]} == {"filled"}


def test_the_only_source_loses_nothing_to_an_outage_and_its_steady_tag_stands_again(rig):
    rig.trained(input=GRID["input"] | {"frozen_exempt": ["B"]})
    rig.sql("create table history (stamp, tag, value)")
    insert = "insert into history values (?, ?, ?)"
    rig.sql(insert, [(stamp(0), "B", 3), *((stamp(at), "A", at % 7) for at in range(10))])
    query = "select * from history where stamp > :since order by stamp"
    rig.write([{"kind": "sql", "database": "sqlite:///plant.db", "query": query}])
    rig.catch_up()
    rig.sql(insert, [(stamp(at), "A", at % 7) for at in range(10, 40)])
    rig.sql("alter table history rename to away")
    assert rig.once()["sql"].failures
    rig.sql("alter table away rename to history")
    rig.catch_up()
    assert values(rig) == pytest.approx([at % 7 + 3 for at in range(38)], abs=0.4)
    assert "filled" not in {each["status"] for each in rig.predictions()}


def test_a_lost_source_is_null_also_for_rows_that_another_program_closes(rig):
    rig.trained(**GRID)
    add(rig, "B", range(1))
    rig.write([table("B")])
    rig.catch_up()
    (rig.folder / "B.db").unlink()
    assert rig.once()["B"].failures
    rig.client.predict(rig.name, [{"timestamp": stamp(at), "A": at % 7} for at in range(30)])
    assert rig.predictions()[-1]["status"] == "filled"
