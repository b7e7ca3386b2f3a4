"""Rows that are predicted only when a label asks give the same state and traces as rows that are predicted at once."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from trimtab.base import snapshot
from trimtab.base.rows import Rows, Status
from trimtab.base.trace import gather
from trimtab.engine.assembly import resolve
from trimtab.engine.engine import Engine
from trimtab.engine.tracing import Unpredicted

TAGS, BLOCK, BLOCKS = ("a", "b", "c", "d"), 60, 8


@settings(max_examples=12)
@given(
    seed=st.integers(0, 99),
    fault=st.sampled_from([None, np.nan, 0.0, 1e4]),
    design=st.sampled_from([{}, {"transform": "log"}, {"derived": {"ratio": "a / b"}}, {"algorithm": "sable"}]),
)
def test_skimming_changes_nothing(seed, fault, design):
    random, count = np.random.default_rng(seed), BLOCK * BLOCKS
    x = 10 + random.normal(size=(count, 2)) @ random.normal(size=(2, 4)) / 2 + random.normal(0, 0.05, (count, 4))
    y, status = 5 + x[:, 0] - x[:, 1] / 2, np.zeros(count, np.uint8)
    status[250:257] = Status.NOT_RUNNING
    if fault is not None:
        x[330:390, 0] = fault
    engine = Engine(resolve({"task": "regression", "batch_size": 12, **design}), TAGS)
    eager = lazy = engine.start()
    skimmed = 0
    for first in range(0, count, BLOCK):
        rows = Rows(first, TAGS, x[first : first + BLOCK], None, status[first : first + BLOCK])
        (step, _, trace), (other, source) = engine.observe(eager, rows), engine.skim(lazy, rows)
        eager, lazy = step.state, other.state
        skimmed += isinstance(source, Unpredicted)
        for row in random.choice(trace.inputs.rows, 5, replace=False).tolist():
            own = source.trace(row, row) if isinstance(source, Unpredicted) else source
            eager, lazy = (
                engine.learn(state, gather([each], [[row]], True), [y[row]], np.array([row])).state
                for state, each in ((eager, trace), (lazy, own))
            )
        assert snapshot.dumps(engine.detach(lazy)[0]) == snapshot.dumps(engine.detach(eager)[0])
    assert skimmed >= BLOCKS // 2
