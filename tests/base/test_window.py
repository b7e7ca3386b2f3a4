import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from trimtab.base import snapshot
from trimtab.base.window import Window


@given(st.integers(1, 200), st.lists(st.integers(1, 6), min_size=1, max_size=80))
def test_it_holds_the_newest_rows(capacity, sizes):
    rows, window = np.arange(sum(sizes))[:, None] + np.zeros(400), Window(capacity)
    for part in np.split(rows, np.cumsum(sizes)[:-1]):
        window = window.extended(part)
    np.testing.assert_array_equal(window.newest(), rows[-capacity:])
    np.testing.assert_array_equal(window.columns, rows[-capacity:].T)


def test_saving_after_every_row_writes_a_small_part_of_it():
    window, stored, written = Window(500), set(), 0
    for row in np.random.default_rng(0).normal(size=(600, 1, 250)):
        window = window.extended(row)
        packed = snapshot.pack(window)
        written += len(packed.root) + sum(len(part()) for name, part in packed.parts.items() if name not in stored)
        stored.update(packed.parts)
    assert written / 600 < 0.02 * packed.size
