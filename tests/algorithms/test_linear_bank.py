import numpy as np
import pytest

from tests.support.backtests import plant, regress
from tests.support.data import data_set
from trimtab.algorithms.regressor.linear.ridge import _FORGETTING, FITS, Moments, MomentsLog
from trimtab.algorithms.regressor.linear.selection import MAX_TAGS, select_tags
from trimtab.base import snapshot

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

LAB = {"label_every": 5, "label_delay": 3}


def test_every_fit_is_the_weighted_ridge_regression():
    random = np.random.default_rng(0)
    x, trust = random.normal(size=(90, 8)), np.array([1, 0.2])
    y = x @ random.normal(size=8) + random.normal(size=90)
    moments = Moments.empty(8)
    for rows in np.split(np.c_[y, x + 1e6], [1, 2, 60]):
        moments = moments.updated(rows)
    slopes, levels = moments.fit(np.full(8, 1e6), trust)
    weights = _FORGETTING[:, None] ** np.arange(90)[::-1]
    variances = np.diag(np.cov(x.T, aweights=weights[-1], bias=True)) / np.tile(trust, 4) ** 2
    for number, (memory, penalty, blocks) in enumerate(FITS):
        used = np.c_[y, x[:, : 2 * blocks]]
        covariance, mean = np.cov(used.T, aweights=weights[memory], bias=True), np.average(used, 0, weights[memory])
        expected = np.linalg.solve(covariance[1:, 1:] + penalty * np.diag(variances[: 2 * blocks]), covariance[1:, 0])
        np.testing.assert_allclose(slopes[: 2 * blocks, number], expected, atol=1e-6)
        assert levels[number] == pytest.approx(mean[0] - expected @ mean[1:], abs=1e-6)


def test_a_loaded_ledger_has_the_same_moments():
    ledger = MomentsLog(Moments.empty(4))
    for rows in np.random.default_rng(0).normal(size=(20, 1, 5)):
        ledger = ledger.extended(rows)
        assert snapshot.dumps(snapshot.loads(snapshot.dumps(ledger)).moments) == snapshot.dumps(ledger.moments)


def test_slipped_decimal_points_do_little_harm_even_among_the_first_labels():
    x, y = plant(1000)
    slipped = y.copy()
    slipped[[14, 304, 604, 609]] *= 10
    result, clean = regress(x, slipped, **LAB), regress(x, y, **LAB)
    assert result.labels_held >= 4
    assert np.abs(result.predicted - y)[clean.scored].mean() < 1.1 * clean.loss


def test_a_changed_slope_is_relearned():
    x, y = plant(1000)
    y[400:] -= 4 * x[400:, 0]
    assert np.abs(regress(x, y, label_every=2).predicted - y)[700:].mean() < 0.2


def test_it_uses_earlier_readings_and_bends():
    x, _ = plant(600)
    y = np.sqrt(1 + x[:, 0] ** 2) + np.convolve(x[:, 1], [0, *[1 / 6] * 6])[:600]
    assert np.abs(regress(x, y).predicted - y)[300:].mean() < 0.1 * y.std()


@pytest.mark.parametrize("size", [1, 7, 200])
def test_any_batch_size(size):
    x, y = plant()
    assert np.abs(regress(x, y, {"batch_size": size}).predicted - y)[200:].mean() < 0.1


def test_units_and_offsets_do_not_matter():
    x, y = plant()
    converted = regress(x * [1e-9, 1e9, 1] + [0, 0, 1e7], 1e-6 * y + 1, **LAB)
    np.testing.assert_allclose((converted.predicted - 1) * 1e6, regress(x, y, **LAB).predicted, atol=0.01)


@pytest.mark.parametrize("rows", [[4], [304], range(4, 400, 100)])
def test_wild_readings_on_labelled_rows_do_not_silence_their_tag(rows):
    x, y = plant(1500)
    x[rows, 0] = -1e17
    assert np.abs(regress(x, y, **LAB).predicted - y)[500:].mean() < 0.3


def test_a_tag_that_moves_far_for_good_is_believed():
    x, y = plant(1000)
    x[500:, 0] += 200
    y[500:] += 400
    assert np.abs(regress(x, y, **LAB).predicted - y)[600:].mean() < 0.5


def test_the_useful_tags_are_found_among_500():
    x, y = plant(500, 500)
    x = np.c_[np.cumsum(x[:, 2:], axis=0), x[:, :2]]
    assert np.abs(regress(x, y, label_every=2).predicted - y)[250:].mean() < 0.2


def test_a_tag_that_only_helps_beside_another_is_proven():
    x = np.random.default_rng(0).normal(size=(300, 60))
    y = x[:, 0].copy()
    x[:, 0] += x[:, 59]
    tags, proven = select_tags(np.c_[x, y], 60)
    assert (len(tags), tags[proven].tolist()) == (MAX_TAGS, [0, 59])


def test_it_beats_the_paper_on_the_debutanizer():
    assert regress(*data_set("regression/debutanizer")).loss < 0.6 * 0.117


def test_it_beats_plant_practice_with_late_lab_results():
    summary = regress(*data_set("regression/debutanizer"), label_every=10, label_delay=5).summary()
    assert summary["mae"] < 0.7 * min(summary["baselines"].values())
    assert 0.87 <= summary["coverage"] <= 0.93
