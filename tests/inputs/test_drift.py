import json
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.label_free_sensors import HALF, ROWS, TURBINE, in_alarm, ramps
from benchmarks.label_free_sensors import run as backtested
from tests.support.data import data_set
from tests.support.label_free import plant, ramped
from trimtab.base import snapshot
from trimtab.base.adapter import Inputs
from trimtab.base.recent import Recent
from trimtab.base.trace import Trace
from trimtab.engine.assembly import resolve
from trimtab.inputs.mending.memory import TagMemory
from trimtab.inputs.stage import InputStage, InputState


class Watched:
    """Runs the input stage over rows in batches of 50. `labelled` says which rows get a label."""

    def __init__(self, x, labelled=lambda rows: rows >= 0, errors=None, size=50):
        self.tags = tuple(map(str, range(x.shape[1])))
        self.stage = InputStage(resolve({"task": "regression"}), self.tags, judged=True)
        self.state, self.notes, self.memory, self.learned = InputState(), [], TagMemory.start(x.shape[1]), 0
        errors = np.full(len(x), np.nan) if errors is None else errors
        for rows in np.split(np.arange(len(x)), range(size, len(x), size)):
            self._observe(x[rows], rows)
            if len(known := rows[labelled(rows)]):
                self._label(x[known], known, errors[known])

    def _observe(self, x, rows):
        where, usable = (rows, rows, np.zeros(len(rows), np.uint8)), np.ones(len(rows), bool)
        mended = self.stage.mender.mend(
            self.state.known if self.learned else None, self.memory, self.tags, x, where, levels=True
        )
        self.state, notes = self.stage.observe(self.state, rows, x, mended, usable, usable, self.learned > 0)
        self.memory, self.notes = mended.memory, self.notes + notes

    def _label(self, x, rows, errors):
        trace = Trace(Inputs(x, x[:, :0], rows), np.full((len(rows), 5), np.nan), None)
        heard, self.learned = self.stage.labelled(self.state, trace, errors, errors, None), self.learned + len(rows)
        self.state, self.notes = (
            self.stage.after_learning(heard.state, None, self.learned, rows[-1]),
            self.notes + heard.notes,
        )

    @property
    def described(self):
        return self.stage.monitor.describe(self.state.drift)

    def events(self, *alarms):
        return [
            (note["state"], note["tag"] or note.get("reason")) for note in self.notes if note.get("alarm") in alarms
        ]


LABELS = {
    "dense": lambda rows: rows >= 0,
    "sparse": lambda rows: rows % 100 == 0,
    "stopped": lambda rows: rows < 1_000,
    "never": lambda rows: rows < 0,
}


@pytest.mark.parametrize("labels", LABELS)
def test_a_steady_plant_raises_no_alarm(labels):
    run = Watched(plant(20_000), LABELS[labels])
    assert [note["kind"] for note in run.notes] == ["inputs"] * 396


def test_a_tag_that_follows_no_other_may_wander_while_every_row_is_labelled():
    assert Watched(ramped(plant(4_000), 6, 2_000)).events("tag") == []


@pytest.mark.parametrize(("tag", "labels"), [(2, "dense"), *product([2, 6], ["sparse", "stopped", "never"])])
def test_a_ramp_is_one_alarm_that_names_its_tag(labels, tag):
    run = Watched(ramped(plant(4_000), tag, 2_000), LABELS[labels])
    assert run.events("tag") == [("start", str(tag))]
    described = run.described
    assert described["tags"][0]["tag"] == str(tag)
    assert f"{tag} reads higher" in described["alarms"][-1]["message"]


def test_an_alarm_ends_when_the_sensor_is_mended():
    x = plant(3_000)
    x[1_500:2_000, 1] -= 30
    run = Watched(x)
    start, end = (note for note in run.notes if note.get("alarm") == "tag")
    assert 1_500 < start["row"] == end["since_row"] < 1_520
    assert (end["reason"], 2_000 < end["row"] < 2_200) == ("passed", True)


@pytest.mark.parametrize(("labels", "expected"), [("dense", ["start", "end"]), ("stopped", ["start"])])
def test_a_lasting_offset_counts_as_usual_only_after_labels(labels, expected):
    x = plant(6_000)
    x[1_500:, 1] += 30
    notes = backtested(
        x, x[:, 1] + np.random.default_rng(0).normal(size=6_000), label_first=1_000 if labels == "stopped" else None
    ).notes
    assert [note["state"] for note in notes if note.get("alarm") == "tag"] == expected


@pytest.mark.parametrize(("labels", "ending"), [("dense", [("end", "learned")]), ("stopped", [])])
def test_a_new_operating_point_blames_no_sensor(labels, ending):
    x = plant(4_000)
    x[3_000:, :6] += 5 * np.cos(np.arange(6) * np.pi / 6) * x[:, :6].std(axis=0)
    assert Watched(x, LABELS[labels]).events("t2", "tag") == [("start", None), *ending]


def test_one_spike_is_unusual_but_no_alarm():
    x = plant(2_000)
    x[1_900, 3] = 1e18
    run = Watched(x)
    unusual = run.stage.unusual(run.state, x)
    assert run.events("t2", "spe", "tag") == []
    assert unusual[1_900] > 10
    assert 0.002 < np.mean(unusual > 1) < 0.05


@pytest.mark.parametrize("spike", [-9_999.0, 1e18])
def test_spikes_in_the_training_data_do_not_hide_a_later_ramp(spike):
    x = ramped(plant(4_000), 1, 2_000)
    x[[70, 900, 1_500], 1] = spike
    assert Watched(x).events("tag") == [("start", "1")]


@pytest.mark.parametrize("unit", [1e-4, 1e4])
@pytest.mark.parametrize(("until", "ending"), [(4_500, "passed"), (7_000, "learned")])
def test_a_rise_in_errors_is_one_alarm_in_any_unit(unit, until, ending):
    errors = unit * np.abs(np.random.default_rng(0).normal(size=7_000))
    errors[3_000:until] *= 3
    assert Watched(plant(7_000), errors=errors).events("error") == [("start", None), ("end", ending)]


def test_errors_that_fall_raise_no_alarm():
    wrong = np.random.default_rng(0).random(6_000) < np.repeat([0.4, 0.02], 3_000)
    assert Watched(plant(6_000), errors=wrong.astype(float)).events("error") == []


@pytest.mark.parametrize("cut", [7, 333, 1_499])
def test_cuts_change_nothing(cut):
    x = ramped(plant(1_500), 2, 900)
    assert Watched(x, LABELS["never"], size=cut).notes == Watched(x, LABELS["never"], size=1_500).notes


@pytest.mark.parametrize("case", ["one tag", "constant", "constant tag", "copies", "extremes", "wide"])
def test_awkward_data_gives_plain_json_and_a_small_state(case):
    x = plant(1_000)
    x = {
        "one tag": lambda: x[:, :1].copy(),
        "constant": lambda: np.full_like(x, 0.1),
        "constant tag": lambda: np.c_[x, np.full(1_000, 0.1)],
        "copies": lambda: np.tile(x, 50),
        "extremes": lambda: x * [1e-200, 1e15, 1e-30, 1, 1, 1, 1],
        "wide": lambda: np.random.default_rng(0).normal(size=(1_000, 590)),
    }[case]()
    run = Watched(x)
    json.dumps([run.notes, run.described, run.stage.unusual(run.state, x).tolist()], allow_nan=False)
    assert run.events("t2", "spe", "tag") == []
    assert len(snapshot.dumps(run.state.drift)) < 1e5


def test_a_ramp_is_named_among_500_tags():
    random = np.random.default_rng(0)
    x = random.normal(size=(2_000, 8)) @ random.normal(size=(8, 500)) + random.normal(size=(2_000, 500))
    assert Watched(ramped(x, 123, 1_000)).events("tag") == [("start", "123")]


@pytest.mark.parametrize("until", [HALF, ROWS])
def test_a_drifting_gas_turbine_sensor_is_named(until):
    x, _ = data_set(TURBINE, ROWS)
    right = []
    for tag, drifted in ramps(x):
        named = in_alarm(Watched(drifted, lambda rows: rows < until).notes, "tag", ROWS)
        right += (named[named >= 0] == tag).tolist()
    assert len(right) > 18 * 1_000
    assert np.mean(right) > 0.85


@given(st.lists(st.integers(1, 150), min_size=1, max_size=30), st.integers(1, 200))
def test_the_buffer_keeps_the_newest_rows_and_few_others(sizes, keep):
    recent, rows = Recent(), np.arange(sum(sizes))
    for part in np.split(rows, np.cumsum(sizes)[:-1]):
        recent = recent.add(part, keep=keep)
    assert np.array_equal(recent.newest(keep)[0], rows[-keep:])
    assert recent.size < 2 * keep + 50
