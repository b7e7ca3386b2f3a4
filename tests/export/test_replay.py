"""A replay gives a live model the predictions of the backtest, whenever the labels come."""

import numpy as np
import pytest

from tests.support.api import Remote, ok
from tests.support.feeds import minute, plant, values
from tests.support.processes import Server
from trimtab import backtest
from trimtab.base.errors import Warnings
from trimtab.engine.assembly import resolve
from trimtab_service.export.replay import posts
from trimtab_service.ingest.batches import read_batch
from trimtab_service.ingest.labels import read_labels

ROWS, LABELS = plant(150)
LAB = [f"{minute(row + 0.5)},{LABELS[row]}" for row in range(3, 150, 7)]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(data_dir=tmp_path_factory.mktemp("data")) as running:
        yield running


def export(*columns):
    rows = [row | {"target": label} for row, label in zip(ROWS, LABELS, strict=True)]
    return "\n".join([",".join(columns), *(",".join(str(row[name]) for name in columns) for row in rows)]).encode()


def decoded(columns, settings, lab=LAB):
    config = resolve({"task": "regression", "batch_size": 10, **settings})
    lines = "\n".join(["sampled_at,result", *lab]).encode()
    results = [] if "target" in columns else read_labels(lines, config, Warnings()).results
    return read_batch(export("a", "b", "c", *columns), config, Warnings()).readings, results, config


@pytest.mark.parametrize(
    ("columns", "settings", "delay"),
    [
        (["timestamp"], {}, 0),
        (["timestamp"], {"labels": {"dead_time": "4m", "window": "3m"}}, 25),
        (["timestamp"], {"input": {"interval": "2m"}}, 0),
        (["timestamp", "target"], {}, 25),
        (["target"], {}, 25),
    ],
)
def test_a_replay_agrees_with_the_backtest(server, columns, settings, delay):
    readings, lab, config = decoded(columns, settings)
    model, sent = Remote(server, config.model_dump(mode="json")), list(posts(readings, lab, config, label_delay=delay))
    for post in sent:
        ok(model.post(f"/{post.route}", content=post.body))
        model.settle()
    issued = np.array(values(ok(model.get("/predictions"))["predictions"]), float)
    expected = backtest(config, readings, lab=lab, label_delay=delay).predicted
    assert len(issued) >= len(expected) - 2
    assert np.isfinite(issued[-20:]).all()
    np.testing.assert_array_equal(issued, expected[: len(issued)])
    assert [post.done == post.total for post in sent] == [False] * (len(sent) - 1) + [True]


def test_results_for_other_rows_than_the_files_are_sent_too():
    sent = posts(*decoded(["timestamp"], {}, [f"{minute(-60)},Cancelled", f"{minute(-30)},1.25", f"{minute(999)},2.5"]))
    labels = b"".join(post.body for post in sent if post.route == "labels")
    assert all(value in labels for value in (b'"value":null', b"1.25", b"2.5"))
