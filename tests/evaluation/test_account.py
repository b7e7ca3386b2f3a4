from dataclasses import replace

import numpy as np

from tests.support.backtests import at, plant, table
from tests.support.sensors import broken, healthy
from trimtab import LabResult, backtest
from trimtab_service.reports.backtest_words import account_in_words


def test_every_line_of_the_lab_is_scored_or_has_a_reason():
    x, y = plant(300)

    def line(row, late=2, **changes):
        result = LabResult(y[row % 300], sampled_at=at(row), result_at=at(row + late), sample_id=f"S{row}")
        return replace(result, **{"from_file": True, "units": "mol%", **changes})

    lab = [line(row) for row in range(0, 300, 10)]
    lab += [line(100), line(110, 9, value=10.0), line(120, 9, value=None, status="Cancelled")]
    lab += [line(131, qualifier="<"), line(141, status="Preliminary"), line(151, value=None, result_at=None)]
    lab += [line(161, units="ppm"), line(171, value=1e300), line(180, sample_id="twin"), line(900)]
    result = backtest({"task": "regression"}, table(x, timed=True), lab=lab)
    one_each = ["again", "withdrawn", "bound", "not_final", "pending", "other_units", "no_measurement", "same_row"]
    reasons = {"history": 6, "no_prediction": 4, "replaced": 2, "waiting": 1, **dict.fromkeys(one_each, 1)}
    assert result.summary()["results"] == {"total": len(lab), "scored": 19, "not_scored": reasons}
    assert result.scored.sum() == 19
    assert "has no readings at its sample time (1)" in account_in_words(result.account)


def test_doubt_between_samples_is_counted():
    x, y = healthy()
    x, dense = broken(x, "stuck"), backtest({"task": "regression"}, table(broken(x, "stuck"), y), label_every=10)
    sampled = (np.arange(len(y)) % 10 == 9) & (np.arange(len(y)) < np.flatnonzero(dense.doubtful[200:])[0] + 190)
    result = backtest({"task": "regression"}, table(x, np.where(sampled, y, np.nan)))
    assert result.summary()["doubtful_share"] == result.doubtful.sum() / np.isfinite(result.predicted).sum() > 0.05
