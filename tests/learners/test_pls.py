import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression

from tests.support.plants import joined, plane
from trimtab.learners.pls import RecursivePls, UnscaledPls

EVEN = np.ones(3)


def predict(model, x):
    return model.project(x)[-1]


def least_squares(x, y, weights):
    rows = np.c_[x, np.ones(len(x))]
    return rows @ np.linalg.lstsq(rows * weights[:, None], y * weights)[0]


@pytest.mark.parametrize("latent", [1, 2, 4])
def test_it_agrees_with_scikit_learn_on_benign_data(latent):
    batch = plane(0, rows=500, tags=6, level=3, noise=1)
    x = (batch.x + batch.x[:, :1]) * [1, 10, 100, 1, 0.1, 5] + 40
    ours = RecursivePls(latent).fit(x, batch.y, x.std(axis=0))
    theirs = PLSRegression(latent).fit(x, batch.y).predict(x)
    # Ours is damped by a tenth of a row.
    np.testing.assert_allclose(predict(ours, x), theirs, atol=0.005 * batch.y.std())


@pytest.mark.parametrize(("pls", "tolerance"), [(RecursivePls(3), 0.05), (UnscaledPls(4), 1e-9)])
@pytest.mark.parametrize("forgetting", [1, 0.5, 0])
def test_with_every_component_an_update_is_weighted_least_squares(pls, tolerance, forgetting):
    old, new = plane(0, rows=200, noise=1), plane(1, rows=200, level=4, centre=1, noise=1)
    model = pls.update(pls.fit(old.x, old.y, EVEN), new.x, new.y, EVEN, forgetting)
    x, y = joined([old, new])
    np.testing.assert_allclose(predict(model, x), least_squares(x, y, np.repeat([forgetting, 1], 200)), atol=tolerance)


@pytest.mark.parametrize("pls", [RecursivePls(2), UnscaledPls(2)])
def test_the_typical_target_is_near_the_mean(pls):
    batch = plane(0, level=50, centre=5)
    assert pls.fit(batch.x, batch.y, EVEN).typical_target == pytest.approx(batch.y.mean(), rel=0.01)


def test_scores_are_orthonormal():
    batch = plane(0, tags=5, centre=3)
    scores = RecursivePls(3).fit(batch.x, batch.y, np.ones(5)).project(batch.x)[:-1]
    np.testing.assert_allclose(scores @ scores.T, np.eye(3), atol=1e-10)


def test_single_rows_add_up_to_a_batch():
    batch, pls = plane(0, level=2), RecursivePls(3)
    model = pls.fit(batch.x[:5], batch.y[:5], EVEN)
    for row in range(5, len(batch)):
        model = pls.update(model, batch.x[[row]], batch.y[[row]], EVEN, 1)
    np.testing.assert_allclose(predict(model, batch.x), predict(pls.fit(batch.x, batch.y, EVEN), batch.x), atol=1e-6)


def test_constant_and_duplicate_columns_get_no_wild_coefficients():
    batch = plane(0, tags=1)
    x = np.c_[batch.x, batch.x + 1e6, np.full(len(batch), 0.1)]
    coefficients = RecursivePls(3).fit(x, batch.y, EVEN).projection[-1]
    np.testing.assert_allclose(coefficients[:3], [0.5, 0.5, 0], atol=0.02)


def test_the_published_update_ignores_too_few_distinct_rows():
    batch, pls = plane(0), UnscaledPls(3)
    model, few = pls.fit(batch.x, batch.y, EVEN), batch.take(np.array([0, 1, 2, 2, 2]))
    assert pls.update(model, few.x, few.y + 9, EVEN, 0.5) is model
