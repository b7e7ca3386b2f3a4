import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier

from trimtab.base.errors import InputError
from trimtab.evaluation.streams import RECIPES, synthetic_stream


def concept(number, index):
    stream, recipe = synthetic_stream(number), RECIPES[number]
    rows = np.arange(recipe.rows) * (recipe.changes + 1) // recipe.rows == index
    return stream.test_x[rows].reshape(-1, 2), stream.test_y[rows].ravel()


def test_sizes_and_classes_are_the_published_ones():
    streams = [synthetic_stream(number, test_rows=2) for number in range(1, 27)]
    sizes = [600] * 4 + [640] * 2 + [1500] * 2 + [1155] * 3 + [2805] * 3 + [945] * 6 + [1890] * 6
    assert [stream.x.shape for stream in streams] == [(rows, 2) for rows in sizes]
    assert [stream.test_x.shape for stream in streams] == [(rows, 2, 2) for rows in sizes]
    assert [len(set(stream.y)) for stream in streams] == [2] * 6 + [4] * 2 + [2] * 12 + [4] * 6


@pytest.mark.parametrize(
    ("number", "index", "overlap"),
    [
        (1, 0, 0),
        (2, 1, 0.1),
        (9, 0, 0),
        (9, 1, 0.5),
        (12, 0, 0.0021),
        (12, 2, 0.4997),
        (16, 3, 0.1039),
        (22, 1, 0.1024),
    ],
)
def test_the_best_boundary_errs_by_the_published_overlap(number, index, overlap):
    x, y = concept(number, index)
    assert 1 - LinearDiscriminantAnalysis().fit(x, y).score(x, y) == pytest.approx(overlap, abs=0.012)


@pytest.mark.parametrize(("number", "share"), [(1, 0.5), (3, 0.1111), (5, 0.0667), (7, 0.5)])
def test_a_turn_changes_the_published_share_of_a_disc(number, share):
    before = KNeighborsClassifier(1).fit(*concept(number, 0))
    x, y = concept(number, 1)
    disc = np.hypot(*x.T) < 0.5
    assert 1 - before.score(x[disc], y[disc]) == pytest.approx(share, abs=0.02)


@pytest.mark.parametrize("number", [3, 10, 15])
def test_test_rows_share_their_rows_concept(number):
    stream = synthetic_stream(number)
    judge = LinearDiscriminantAnalysis().fit(*concept(number, 1))
    length = RECIPES[number].rows // (RECIPES[number].changes + 1)
    assert judge.score(stream.x[length : 2 * length], stream.y[length : 2 * length]) > 0.95


def test_only_the_seed_changes_a_stream():
    np.testing.assert_array_equal(synthetic_stream(15, test_rows=0).x, synthetic_stream(15).x)
    assert not np.array_equal(synthetic_stream(15, seed=1).x, synthetic_stream(15).x)


def test_an_unknown_number_is_refused():
    with pytest.raises(InputError, match="1 to 26"):
        synthetic_stream(27)
