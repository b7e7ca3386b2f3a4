"""Whatever mishaps come together, no fact is lost or changed, and `ok` holds. `make faults` runs many long lives."""

import os
from contextlib import ExitStack

import numpy as np
import pytest

from tests.life.life import MODELS, Life
from tests.life.plant import time_of
from tests.support.processes import Process, Server

FIRST, LIVES, DAYS = (
    int(os.environ.get(f"LIFE_{key}", usual)) for key, usual in (("FIRST", 0), ("COUNT", 1), ("DAYS", 6))
)


@pytest.fixture
def life(new_storage, tmp_path, seed):
    settings = new_storage()
    with ExitStack() as running:
        if "redis_url" in settings:
            running.enter_context(Process("worker", **settings))
        lived = Life(running.enter_context(Server(**settings)), tmp_path, seed + 1000 * ("redis_url" in settings), DAYS)
        with lived.rig:
            yield lived
        print("\n".join(lived.story))


@pytest.mark.parametrize("seed", range(FIRST, FIRST + LIVES))
def test_a_life(life):
    life.live()
    np.testing.assert_array_equal(life.stored_readings(), life.plant.readings)
    rows = {time_of(row): row for row in range(len(life.plant.readings))}
    for name in ("q", "r"):
        analysis = MODELS[name]["target"]
        final = sorted((time, value) for (of, time), value in life.lab.final.items() if of == analysis)
        assert sorted((each["timestamp"], each["value"]) for each in life.labels(name)) == final

        trusted = [each for each in life.issued[name].values() if each["status"] == "ok" and each["lower"] is not None]
        found = life.plant.results[analysis]
        assert len(trusted) > 0.4 * len(rows)
        assert np.mean([each["lower"] <= found[rows[each["timestamp"]]] <= each["upper"] for each in trusted]) > 0.78

    for name, issued in life.issued.items():
        written = life.rig.sql(
            f"select value, status from trimtab_predictions where model = '{name}' order by timestamp"
        )
        assert written == [(issued[time]["value"], issued[time]["status"]) for time in rows]

    beside_the_victim, alone = ([life.issued[name][time]["value"] for time in rows] for name in ("q", "alone"))
    np.testing.assert_allclose(np.array(beside_the_victim, float), np.array(alone, float), rtol=1e-6)
