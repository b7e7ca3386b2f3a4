"""A back-fill equals the backtest, wherever its data lie and however it is cut."""

import os
import random

import pytest

from tests.connectors.rig import minute, stamp
from trimtab import backtest
from trimtab.base.errors import Warnings
from trimtab.engine.assembly import resolve
from trimtab_service.client import Client
from trimtab_service.connectors import jobs
from trimtab_service.connectors.connector import Connector
from trimtab_service.connectors.file import load
from trimtab_service.connectors.sql import source
from trimtab_service.ingest.batches import read_batch
from trimtab_service.ingest.labels import read_labels

_noise = random.Random(0)
ROWS = [(at, round(_noise.gauss(50, 3), 2), round(_noise.gauss(20, 2), 2)) for at in range(0, 1500, 10)]
LAB = [(f"S{at}", at + 3, at + 47, round(a - b + at / 200, 2)) for at, a, b in ROWS[2:-8:7]]
SQL = {"kind": "sql", "database": "sqlite:///plant.db"}
HISTORY = SQL | {"name": "history", "query": "select * from history where timestamp > :since order by 1"}
LIMS = SQL | {"name": "lab", "labels": True, "query": "select * from lims where result_at > :since"}
FOLDER = {"kind": "folder", "settle": "0s"}
READINGS, RESULTS = FOLDER | {"name": "history", "path": "in"}, FOLDER | {"name": "lab", "path": "lab", "labels": True}


def csv(header, rows):
    return "".join(",".join(map(str, row)) + "\n" for row in [header.split(), *rows])


def readings(rows=ROWS, spell=stamp):
    return csv("timestamp A B", [(spell(at), a, b) for at, a, b in rows])


def results(lab=LAB, *, reported=True, spell=stamp):
    if not reported:
        return csv("sample_id sampled_at result", [(name, spell(at), value) for name, at, _, value in lab])
    return csv(
        "sample_id sampled_at result_at result", [(name, spell(at), spell(known), v) for name, at, known, v in lab]
    )


def drop(rig, folder, *texts):
    """Copied in one go, so that the files' own times are in no order."""
    (rig.folder / folder).mkdir(exist_ok=True)
    for number, text in enumerate(texts):
        (file := rig.folder / folder / f"{number}.csv").write_text(text)
        os.utime(file, (1.8e9 - number,) * 2)


def tables(rig):
    rig.sql("create table history (timestamp, A, B)")
    rig.sql("insert into history values (?, ?, ?)", [(stamp(at), a, b) for at, a, b in ROWS])
    rig.sql("create table lims (sample_id, sampled_at, result_at, value)")
    rig.sql("insert into lims values (?, ?, ?, ?)", [(name, stamp(at), stamp(known), v) for name, at, known, v in LAB])


def assert_equals_backtest(rig, export, lab, **settings):
    config = resolve({"task": "regression", **settings})
    lines = read_labels(lab.encode(), config, Warnings()).results if lab else ()
    expected = backtest(config, read_batch(export.encode(), config, Warnings()).readings, lab=lines).predicted
    issued = [float("nan") if each["value"] is None else each["value"] for each in rig.predictions()]
    assert len(issued) == len(ROWS)
    assert issued[-1] == pytest.approx(ROWS[-1][1] - ROWS[-1][2] + 7, abs=3)
    assert issued == pytest.approx(list(expected), nan_ok=True, rel=1e-5)


@pytest.mark.parametrize("settings", [{}, {"input": {"interval": "10m"}}], ids=["as sent", "on a grid"])
def test_one_lab_file_without_result_times_goes_by_its_sample_times(rig, settings):
    rig.model(**settings)
    tables(rig)
    drop(rig, "lab", results(reported=False))
    rig.write([HISTORY, RESULTS])
    rig.catch_up()
    assert_equals_backtest(rig, readings(), results(reported=False), **settings)


def test_files_of_readings_go_by_their_times_and_one_proves_the_date_order_of_the_others(rig):
    def local(at):
        return f"{minute(at):%d/%m/%Y %H:%M}"

    rig.model()
    # Only the first file of readings, and of results, has the 30th of April.
    drop(rig, "in", *(readings(part, local) for part in (ROWS[:100], ROWS[100:145], ROWS[145:])))
    drop(rig, "lab", results(LAB[::2], spell=local), results(LAB[1::2], spell=local))
    rig.write([READINGS, RESULTS])
    assert [report.set_aside for report in rig.catch_up().values()] == [0, 0]
    assert_equals_backtest(rig, readings(), results())


def test_a_file_for_each_tag_and_a_lab_that_sends_to_one_model_of_the_feed(rig):
    feed = f"{rig.name}-feed"
    rig.client.configure_feed(feed, {"input": {"interval": "10m"}})
    rig.model(feed=feed)
    tables(rig)
    drop(
        rig,
        "in",
        *(csv(f"timestamp {tag}", [(stamp(row[0]), row[at]) for row in ROWS]) for at, tag in enumerate("AB", 1)),
    )
    rig.write([READINGS | {"feed": feed}, LIMS])
    rig.catch_up()
    assert_equals_backtest(rig, readings(), results(), input={"interval": "10m"})


def test_labels_among_the_readings_are_learned_at_the_next_row(rig):
    rig.model()
    known = {at - 3: value for _, at, _, value in LAB}
    export = csv("timestamp A B target", [(stamp(at), a, b, known.get(at, "")) for at, a, b in ROWS])
    drop(rig, "in", export)
    rig.write([READINGS])
    rig.catch_up()
    assert_equals_backtest(rig, export, None)


@pytest.mark.parametrize("lab", [LIMS, RESULTS], ids=["table", "folder"])
def test_a_run_that_is_stopped_again_and_again_sends_no_result_early(rig, monkeypatch, lab):
    monkeypatch.setattr(source, "PAGE_CELLS", 120)
    rig.model()
    tables(rig)
    drop(rig, "lab", results())
    rig.write([HISTORY, lab])
    predict = Client.predict
    for rows in (20, 75, 76):
        with Connector(load(rig.file), once=True) as connector, monkeypatch.context() as patch:

            def stopping(*given, rows=rows, stop=connector.stop):
                reply = predict(*given)
                if any(each["row"] >= rows for each in reply["predictions"]):
                    stop.set()
                return reply

            patch.setattr(Client, "predict", stopping)
            connector.run()
        assert rig.counts()["labels"] <= rig.counts()["rows"] / 7
    rig.catch_up()
    assert_equals_backtest(rig, readings(), results())


def test_lab_results_wait_for_a_historian_that_is_away_at_first(rig, monkeypatch):
    monkeypatch.setattr(jobs, "pause_after", lambda failures: 0.001)
    rig.model()
    drop(rig, "lab", results())
    rig.write([HISTORY, RESULTS])
    assert "wait for the readings of their time, from source history" in str(rig.once()["lab"].failures)
    tables(rig)
    rig.catch_up()
    assert_equals_backtest(rig, readings(), results())
