"""A history gives the predictions of the backtest, however it is cut into parts and steps."""

from contextlib import closing

import numpy as np
import pytest

from tests.support.bench import Bench, FeedBench, restarted
from tests.support.feeds import minute, plant, values
from trimtab import backtest
from trimtab.base.errors import InputError, Warnings
from trimtab.engine.assembly import resolve
from trimtab_service.api import posting
from trimtab_service.core.advance import lane_run
from trimtab_service.core.advance.commit import commit
from trimtab_service.core.advance.compute import compute
from trimtab_service.core.history import parts, step, taking
from trimtab_service.core.log.lanes import INTERIM
from trimtab_service.core.log.lookup import look_up
from trimtab_service.core.models.releasing import freeze
from trimtab_service.core.service import Service
from trimtab_service.export.bodies import in_slices
from trimtab_service.ingest.batches import read_batch
from trimtab_service.ingest.labels import read_labels
from trimtab_service.settings import Settings

COUNT = 400
ROWS, LABELS = plant(COUNT + 1)
REGRESSION = {"task": "regression", "batch_size": 10}
PLAIN = ["sampled_at,result", *(f"{minute(row + 0.5)},{LABELS[row]}" for row in range(3, COUNT - 5, 7))]
REPORTED = [
    "sample_id,sampled_at,result_at,result",
    *(f"S{row},{minute(row)},{minute(row + 5 + row % 40)},{LABELS[row]}" for row in range(0, COUNT - 50, 9)),
    f"S180,{minute(180)},{minute(260)},{LABELS[180] + 0.3}",
    f"S205,{minute(205)},{minute(230)},<0.01",
    f"S279,{minute(279)},{minute(345)},Cancelled",
]


@pytest.fixture(autouse=True)
def _small_pieces(monkeypatch):
    monkeypatch.setattr(parts, "_ROWS", 45)
    monkeypatch.setattr(parts, "_LEAST_ROWS", 1)
    monkeypatch.setattr(step, "_ROWS", 70)
    monkeypatch.setattr("trimtab.engine.engine._CELLS_AT_A_TIME", 130)


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    """Which rows meet which labels does not depend on the database."""
    with closing(Service.open(Settings(data_dir=tmp_path_factory.mktemp("data")))) as service:
        yield service


def export(columns, target=lambda row: LABELS[row], rows=range(COUNT)):
    lines = (",".join(str((ROWS[row] | {"target": target(row)})[name]) for name in columns) for row in rows)
    return "\n".join([",".join(columns), *lines]).encode()


def file(lines):
    return "\n".join(lines).encode()


TAGS, WITH_TARGET = ["timestamp", *"abc"], ["timestamp", *"abc", "target"]
TIMED, UNTIMED, DENSE = export(TAGS), export(WITH_TARGET[1:]), export(WITH_TARGET)
HELD = export(WITH_TARGET, lambda row: LABELS[row // 12 * 12])
SPARSE = export(WITH_TARGET, lambda row: "" if row % 9 else LABELS[row])
CLASSES = export(WITH_TARGET, lambda row: "" if row % 3 else "High" if LABELS[row] > np.median(LABELS) else "Low")
EVENTS = file(["time,tag,value", *(f"{row['timestamp']},{tag},{row[tag]}" for row in ROWS[:COUNT] for tag in "abc")])


def expected(settings, readings, lab=b"", **options):
    config = resolve(settings)
    results = read_labels(lab, config, Warnings()).results if lab else []
    return backtest(config, read_batch(readings, config, Warnings()).readings, lab=results, **options)


def assert_agrees(model, result):
    model.work()
    issued = model.predictions()
    assert len(issued) >= len(result.predicted) - 2
    wanted = [None if x != x else result.classes[int(x)] if result.classes else x for x in result.predicted.tolist()]
    assert values(issued) == wanted[: len(issued)]
    assert [each["status"] for each in issued] == result.statuses[: len(issued)].tolist()
    assert None not in values(issued[-20:])
    assert all(each["version"] for each in issued if each["value"] is not None)


CASES = {
    "a lab file": ({}, TIMED, PLAIN, {}),
    "result times and retests": ({}, TIMED, REPORTED, {}),
    "a window, late": ({"labels": {"dead_time": "4m", "window": "3m"}}, TIMED, PLAIN, {"label_delay": 25}),
    "later than a step": ({}, TIMED, PLAIN, {"label_delay": 150}),
    "a grid": ({"input": {"interval": "2m"}}, TIMED, PLAIN, {}),
    "events on a grid": ({"input": {"interval": "1m"}}, EVENTS, REPORTED, {}),
    "a label on every row": ({}, DENSE, [], {}),
    "in batches": ({"algorithm": "sable"}, DENSE, [], {"label_batch": 30}),
    "a late column": ({}, SPARSE, [], {"label_delay": 25}),
    "a held column": ({}, HELD, [], {}),
    "no times": ({}, UNTIMED, [], {"label_delay": 25, "label_batch": 10}),
    "a ramp": ({"algorithm": "steady"}, TIMED, PLAIN, {}),
    "classes": ({"task": "classification"}, CLASSES, [], {}),
}


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_a_history_gives_the_backtests_predictions(embedded, case, shared):
    service = embedded
    settings, readings, lab, options = CASES[case]
    settings, rules = REGRESSION | settings, {"input": settings.get("input", {})}
    model = FeedBench(service, rules).add(settings) if shared else Bench(service, settings)
    model.load(readings, file(lab), **options)
    assert model.status()["progress"]["total"] >= COUNT // 2 - 2
    status, result = model.work(), expected(settings, readings, file(lab), **options)
    assert (status["pending"], status["progress"], status["error"]) == (0, None, None)
    assert_agrees(model, result)


def test_the_scores_and_the_next_live_row_are_the_backtests_too(service):
    model = Bench(service, REGRESSION)
    model.load(TIMED, file(PLAIN))
    metrics, result = model.work()["metrics"], expected(REGRESSION, export(TAGS, rows=range(COUNT + 1)), file(PLAIN))
    scored = np.isfinite(result.truth + result.predicted)
    assert metrics["mae"] == pytest.approx(np.abs(result.truth - result.predicted)[scored].mean())
    for name, answers in result.baselines.items():
        assert metrics["baselines"][name] == pytest.approx(np.abs(result.truth - answers)[scored].mean())
    assert model.ask(ROWS[COUNT:]) == [result.predicted[-1]]


def test_it_goes_on_after_a_restart_at_any_point_and_while_parts_still_come(service):
    model = Bench(service, REGRESSION)
    model.load(TIMED, file(REPORTED))
    while model.status()["pending"]:
        model.service = restarted(service)
        taking.take_waiting(model.service)
        if outcome := compute(model.service, model.id):
            commit(model.service, outcome)
            commit(model.service, outcome)
    assert_agrees(model, expected(REGRESSION, TIMED, file(REPORTED)))


@pytest.mark.parametrize(("readings", "lab"), [(TIMED, REPORTED), (UNTIMED, [])], ids=["times", "no times"])
def test_the_same_files_again_change_nothing(service, readings, lab):
    model = Bench(service, REGRESSION)
    assert model.load(readings, file(lab), label_batch=20)["rows"] == COUNT
    before = model.work()
    assert model.load(readings, file(lab), label_batch=20)["rows"] == 0
    after = model.work()
    assert (after["counts"], after["version"]) == (before["counts"], before["version"])


def test_a_lab_file_that_follows_all_the_rows_scores_a_later_model(service):
    feed = FeedBench(service)
    feed.post(ROWS[:COUNT])
    lab = file(f"{line},{'target' if number else 'analysis'}" for number, line in enumerate(REPORTED))
    posting.post_lab_file(service, feed.name, lab)
    assert_agrees(feed.add(REGRESSION), expected(REGRESSION, TIMED, file(REPORTED)))


def test_a_shared_feed_keeps_the_other_analyses_for_later_models(service):
    feed = FeedBench(service)
    lab = ["analysis," + PLAIN[0], *(f"{name},{line}" for line in PLAIN[1:] for name in ("C4", "C5"))]
    first = feed.add(REGRESSION | {"target": "C4"})
    first.load(TIMED, file(lab))
    first.work()
    assert_agrees(feed.add(REGRESSION | {"target": "C5"}), expected(REGRESSION, TIMED, file(PLAIN)))


def test_a_history_in_slices_is_the_same_history(service, monkeypatch):
    monkeypatch.setattr("trimtab_service.export.bodies.PART_ROWS", 130)
    model, config = Bench(service, REGRESSION), resolve(REGRESSION)
    readings, lab = read_batch(TIMED, config, Warnings()).readings, read_labels(file(REPORTED), config, Warnings())
    for bodies in in_slices(readings, lab.results, config, zoned=True):
        model.load(*bodies)
        model.work()
    assert_agrees(model, expected(REGRESSION, TIMED, file(REPORTED)))


def test_a_frozen_model_answers_a_history_with_the_version_that_it_serves(service):
    model, twin = Bench(service, REGRESSION), Bench(service, REGRESSION)
    for each in (twin, model):
        each.load(export(WITH_TARGET, rows=range(100)), label_batch=50)
        version = each.work()["version"]
    model.do(freeze)
    model.load(DENSE, label_batch=50)
    status = model.work()
    assert (status["version"], status["counts"]["labels"]) == (version, COUNT)
    assert values(model.predictions()[100:]) == twin.ask(ROWS[100:COUNT])


@pytest.mark.parametrize("shared", [False, True])
def test_a_model_in_use_goes_on_answering_while_older_rows_are_filled_in(service, shared):
    source = FeedBench(service) if shared else Bench(service, REGRESSION)
    model = source.add(REGRESSION) if shared else source
    model.load(export([*TAGS, "target"], rows=range(300, 350)))
    model.work()
    model.load(export(TAGS, rows=range(300)), file(PLAIN[:30]))
    taking.take_waiting(service)
    source.post(ROWS[350:351])
    newest = max(model.predictions(), key=lambda each: each["timestamp"])
    assert newest["value"] == pytest.approx(LABELS[350], abs=1)
    counts = model.work()["counts"]
    assert (counts["rows"], counts["labels"]) == (351, 50 + 29)
    assert [label["outcome"] for label in model.labels()] == ["learned"] * (50 + 29)


@pytest.mark.parametrize(
    ("readings", "lab", "cause"),
    [
        (b"", file(PLAIN), "export is empty"),
        (export([*"abc"]), file(PLAIN), "readings have no times"),
        (TIMED, b"sampled_at,result\n2025-03-04,1\n", "time of day"),
        (file(REPORTED), TIMED, "swapped"),
    ],
    ids=["empty", "no times", "dates only", "swapped"],
)
def test_files_that_cannot_be_loaded_are_refused_whole(service, readings, lab, cause):
    model = Bench(service, REGRESSION | {"input": {"timezone": "UTC"}})
    with pytest.raises(InputError, match=cause):
        model.load(readings, lab)
    assert model.work()["counts"]["rows"] == 0


def test_a_lab_file_for_long_past_rows_starts_no_lane_again_for_each_result(service, monkeypatch):
    model = Bench(service, REGRESSION)
    for start in range(0, COUNT, 40):
        model.post(ROWS[start : start + 40])
    model.work()
    model.service, runs = restarted(service), []
    monkeypatch.setattr("trimtab_service.core.advance.compute._SECONDS_A_LANE", 0)
    start_run = lane_run._LaneRun.__init__
    monkeypatch.setattr(
        lane_run._LaneRun, "__init__", lambda *given: runs.append(given[3].lane.name) or start_run(*given)
    )
    posting.post_labels(service, model.name, file(PLAIN))
    assert model.work()["counts"]["learned"] == len(PLAIN) - 1
    assert 0 < runs.count(INTERIM) < 10


def test_a_history_keeps_the_names_of_grades(service):
    model = Bench(service, REGRESSION | {"input": {"categories": ["grade"]}})
    model.load(file(["a,grade,target", *(f"{row},{('Light', 'Heavy')[row % 2]},{row}" for row in range(4))]))
    model.work()
    assert sorted(look_up(service, model.name).feed.stats.category_names.values()) == ["Heavy", "Light"]
