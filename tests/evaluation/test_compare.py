import numpy as np
import pytest

from benchmarks.paper_ranks import error_rates
from trimtab.algorithms.bagging import Bagging
from trimtab.algorithms.dwm import Dwm
from trimtab.algorithms.paired import Paired
from trimtab.base.config import ModelConfig
from trimtab.base.errors import ConfigError, InputError
from trimtab.base.readings import Table
from trimtab.evaluation.backtest import backtest
from trimtab.evaluation.compare import compare
from trimtab.evaluation.contenders import contenders
from trimtab.evaluation.streams import Stream, synthetic_stream

PAIRED = {"task": "classification", "algorithm": "paired", "batch_size": 20}


def table(number, rows=400):
    stream = synthetic_stream(number, test_rows=0)
    return Table(("a", "b"), stream.x[:rows], targets=stream.y[:rows].tolist())


def test_figures_are_those_of_a_backtest_and_a_frozen_model_is_found_worse():
    steps = []
    summary = compare(
        PAIRED, {"one": table(3)}, ["PAM0", "PAM2", "PAM2+PAM0"], lambda *step: steps.append(step)
    ).summary()
    results = summary["files"]["one"]["results"]
    alone = backtest(PAIRED | {"strategy": "PAM2", "correction": 0}, table(3)).summary()
    assert results["PAM2"]["accuracy"] == pytest.approx(alone["accuracy"])
    assert {name: results[name]["accuracy"] for name in alone["baselines"]} == pytest.approx(alone["baselines"])
    assert (summary["files"]["one"]["best"], summary["ranked_over"], summary["cases"]) == ("PAM2", "batches", 19)
    assert [results[name]["wilcoxon"]["verdict"] for name in ("PAM0", "PAM2+PAM0")] == ["worse", "unclear"]
    assert summary["friedman"]["significant"]
    assert steps == sorted(steps)
    assert steps[-1][0] == steps[-1][1]


def test_several_files_are_ranked_by_file_and_hindsight_is_never_called_best():
    summary = compare(PAIRED, {"a": table(1), "b": table(3)}, ["best-mechanism", "PAM0"]).summary()
    assert (summary["ranked_over"], summary["cases"]) == ("files", 2)
    assert summary["mean_ranks"]["best-mechanism"] == 1
    assert summary["files"]["b"]["results"]["best-mechanism"]["mechanism"] == "PAM2"
    assert summary["files"]["b"]["best"] != "best-mechanism"


def test_regression_is_set_beside_every_baseline():
    x = np.random.default_rng(0).standard_normal((300, 2))
    data = {"plant": Table(("a", "b"), x, targets=(x @ [2.0, -1.0]).tolist())}
    results = compare({"task": "regression"}, data, ["SAM1"]).summary()["files"]["plant"]["results"]
    assert list(results) == ["static_bias", "SAM1", "running_mean", "last_label"]
    assert results["SAM1"]["mae"] < 0.1 * results["running_mean"]["mae"]


def test_the_usual_contenders_suit_the_algorithm():
    def names(**settings):
        return " ".join(contenders(ModelConfig(**settings)))

    assert names(task="regression") == "auto xvselect xvselect+rc best-mechanism best-mechanism+rc"
    assert names(**PAIRED, strategy="PAM2").startswith("xvselect xvselect+rc custom custom+rc")
    assert names(**PAIRED, strategy="PAM2").endswith("PAM2 PAM2+rc")


def test_a_contender_keeps_the_settings_that_apply_to_it():
    config = ModelConfig(**PAIRED, learner="hoeffding-tree", params={"threshold": 3}, correction=2)
    found = contenders(config, ["PAM1+PAM2+RC", "dwm:custom", "blast:custom", "auto"]).values()
    assert [(c.algorithm, c.strategy, c.learner, c.params.get("threshold")) for c in found] == [
        ("paired", "PAM1+PAM2", "hoeffding-tree", 3),
        ("dwm", "custom", "hoeffding-tree", None),
        ("blast", "custom", None, None),
        ("auto", None, None, None),
    ]
    assert [c.correction for c in found][:2] == [2, 0]


@pytest.mark.parametrize(
    ("name", "complaint"),
    [("PAM9", "not a mechanism"), ("dwn:custom", "'dwm'"), ("+rc", "no strategy"), ("sable:SAM1", "regression")],
)
def test_a_bad_name_is_refused_before_any_run(name, complaint):
    with pytest.raises(ConfigError, match=complaint):
        compare(PAIRED, {"one": table(1)}, ["custom", name], progress=pytest.fail)


def test_a_file_too_short_to_score_is_named():
    with pytest.raises(InputError, match=r"short.*batch_size"):
        compare(PAIRED, {"short": table(1, 15)}, ["custom"])


@pytest.mark.parametrize(("name", "kind"), [("dwm", Dwm), ("paired", Paired), ("bagging", Bagging)])
def test_the_benchmarks_shared_run_equals_separate_backtests(name, kind):
    data = table(4, 160)
    y = np.array(data.targets)
    names = [strategy + suffix for strategy in ("best-mechanism", "custom", "xvselect") for suffix in ("", "+rc")]
    separate = compare(PAIRED | {"algorithm": name}, {"one": data}, names, label_batch=20).trials["one"].losses[:6]
    shared = error_rates([kind()], Stream(data.values, y, data.values[:, None], y[:, None]), 20)
    assert shared == pytest.approx(separate)
