import json

import numpy as np
import pytest

from tests.support.backtests import grades, in_batches, plant, table
from trimtab.base.rows import Rows
from trimtab.engine.engine import Engine
from trimtab.engine.explanation import tag_influences


def explain(x, y, **config):
    result = in_batches({"folds": 2, **config}, table(x, y))
    predictor = result._state.predictor
    engine = Engine(result.config, predictor.tags)
    rows = Rows(len(x), predictor.tags, x, None, np.zeros(len(x), np.uint8))
    influences = tag_influences(engine, predictor, engine.predict(predictor, (), rows).inputs)
    return json.loads(json.dumps(influences, allow_nan=False)), engine.adapter.members(predictor.model)


@pytest.mark.parametrize("algorithm", ["auto", "sable"])
def test_a_regressor_names_its_drivers_in_the_targets_units(algorithm):
    x, y = plant(300, 4)
    x[:, 1] *= 1000
    x[:, 3] = 5
    (first, second, *_, last), members = explain(x, y, task="regression", algorithm=algorithm)
    assert [(item["tag"], item["direction"]) for item in (first, second, last)] == [("x0", 1), ("x1", -1), ("x3", 0)]
    # Two standard normal readings lie 2/√π apart on average.
    assert first["effect"] == pytest.approx(2 * 2 / np.sqrt(np.pi), rel=0.25)
    assert first["share"] + second["share"] > 0.95
    assert sum(share for _, share in members) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("algorithm", ["auto", "dwm"])
def test_a_classifier_names_its_drivers(algorithm):
    influences, _ = explain(*grades(300), task="classification", algorithm=algorithm)
    assert [item["tag"] for item in influences] == ["x0", "x1", "x2"]
    assert sum(item["share"] for item in influences) == pytest.approx(1)


def test_a_wide_model_gives_no_share_to_tags_that_it_left_out():
    influences, _ = explain(*plant(200, 300), task="regression")
    assert [item["tag"] for item in influences[:2]] == ["x0", "x1"]
    assert sum(item["share"] > 0 for item in influences) <= 32


def test_a_model_that_ignores_its_tags_has_no_drivers():
    influences, _ = explain(plant(100)[0], [3.0, None] * 50, task="regression")
    assert not any(item["share"] for item in influences)
