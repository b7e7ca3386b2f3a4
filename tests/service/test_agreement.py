"""The upload preview, the backtest and the live service give the same answers for the same files."""

import numpy as np
import orjson
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.support.bench import Bench
from tests.support.feeds import minute, plant
from trimtab import backtest
from trimtab.base.errors import Warnings
from trimtab.engine.assembly import resolve
from trimtab_service.core.log.spans import Span
from trimtab_service.ingest.batches import read_batch
from trimtab_service.ingest.labels import read_labels
from trimtab_service.reports.live import live_series
from trimtab_service.worker.trial_steps import Trial, run_step
from trimtab_service.worker.uploads import Files

COUNT = 200
CONFIGS = st.fixed_dictionaries(
    {
        "task": st.sampled_from(["regression", "regression", "classification"]),
        "batch_size": st.just(10),
        "input": st.sampled_from([{}, {"interval": "1m"}, {"running": {"tag": "c", "above": 48.5}}]),
        "labels": st.sampled_from([{}, {"dead_time": "3m"}, {"dead_time": "90s", "window": "3m"}]),
    }
)


@st.composite
def cases(draw):
    """Settings, an export with blanks and an outage, and a lab file with retests, cancellations and a bound."""
    config = draw(CONFIGS)
    rows, labels = plant(COUNT, draw(st.integers(0, 3)), config["task"])
    outage, blank = draw(st.integers(60, 180)), draw(st.integers(60, 190))
    lines = [
        f"{row['timestamp']},{row['a']},{'' if blank <= number < blank + 8 else row['b']},{row['c']}"
        for number, row in enumerate(rows)
        if not outage <= number < outage + 6
    ]
    delay, offset = draw(st.sampled_from([None, 0, 7, 25])), draw(st.sampled_from([0, 0.4]))

    def line(row, value, later=0):
        reported = "" if delay is None else minute(row + offset + delay + later)
        return f"S{row},{minute(row + offset)},{reported},{value}"

    sampled = range(4, COUNT - 5, 4)
    lab = [line(row, labels[row]) for row in sampled]
    others = ["Cancelled", "low"] if config["task"] == "classification" else ["Cancelled", "<0.1", 21.25]
    for row, value in draw(st.lists(st.tuples(st.sampled_from(sampled), st.sampled_from(others)), max_size=3)):
        lab.append(line(row, value, later=draw(st.integers(1, 40))))
    export, lab_file = ["timestamp,a,b,c", *lines], ["sample_id,sampled_at,result_at,result", *lab]
    return resolve(config), "\n".join(export).encode(), "\n".join(lab_file).encode()


def preview(step, config, export, lab):
    said = []
    run_step(step, Trial(Files(export, lab), config, from_lab=True), said.append)
    return orjson.loads(orjson.dumps(said, option=orjson.OPT_SERIALIZE_NUMPY))


def figures(scores):
    return {key: scores.get(key) for key in ("mae", "rmse", "accuracy", "coverage")} | {
        name: scores["baselines"].get(name) for name in ("last_label", "running_mean", "majority", "static_bias")
    }


@settings(max_examples=8, phases=[Phase.generate])
@given(cases())
def test_preview_backtest_and_service_give_the_same_predictions_and_scores(service, case):
    config, export, lab = case
    result = backtest(
        config, read_batch(export, config, Warnings()).readings, lab=read_labels(lab, config, Warnings()).results
    )
    expected = figures(result.summary())
    assert figures(preview("backtest", *case)[-1]["scores"]) == expected

    model = Bench(service, config.model_dump(mode="json"))
    model.load(export, lab)
    model.work()
    issued = model.predictions()
    answers = [
        None if np.isnan(value) else result.classes[int(value)] if result.classes else value
        for value in result.predicted
    ]
    assert [item["value"] for item in issued] == answers
    assert [item["status"] for item in issued] == list(result.statuses)
    # The backtest leaves the first fifth unscored.
    live = live_series(service, model.name, Span(issued[len(issued) // 5]["timestamp"], None))["scores"]
    assert figures(live) == pytest.approx(expected)
    assert live["scored"] == result.scored.sum() > 10
