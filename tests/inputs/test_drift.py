import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.label_free_sensors import HALF, ROWS, TURBINE, in_alarm, ramps
from tests.support.data import data_set
from tests.support.label_free import plant, ramped
from trimtab.base import snapshot
from trimtab.base.recent import Recent
from trimtab.inputs.drift import InputMonitor


class Watched:
    """Runs a monitor over rows in batches of 50. `labelled` says which rows get a label."""

    def __init__(self, x, labelled=lambda rows: rows >= 0, errors=None, repair=True):
        self.monitor = InputMonitor(tuple(map(str, range(x.shape[1]))), repair)
        self.state, self.notes, self.repairs = self.monitor.start(), [], []
        errors = np.full(len(x), np.nan) if errors is None else errors
        for rows in np.arange(len(x)).reshape(-1, 50):
            self.state, seen = self.monitor.observe(self.state, x[rows], rows)
            known = rows[labelled(rows)]
            self.state, learned = self.monitor.labelled(self.state, x[known], known, errors[known])
            self.notes += seen + learned
            self.repairs.append(self.monitor.repair(self.state))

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


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("tag", [2, 6])
def test_a_ramp_is_one_alarm_that_names_its_tag(labels, tag):
    run = Watched(ramped(plant(4_000), tag, 2_000), LABELS[labels])
    assert run.events("tag") == [("start", str(tag))]
    described = run.monitor.describe(run.state)
    assert described["tags"][0]["tag"] == str(tag)
    assert f"{tag} reads higher" in described["alarms"][-1]["message"]


def test_an_alarm_ends_when_the_sensor_is_mended():
    x = plant(3_000)
    x[1_500:2_000, 1] -= 30
    run = Watched(x)
    start, end = (note for note in run.notes if note.get("alarm") == "tag")
    assert 1_500 < start["row"] == end["since_row"] < 1_520
    assert (end["reason"], 2_000 < end["row"] < 2_200, run.repairs[-1]) == ("passed", True, None)


@pytest.mark.parametrize(("labels", "expected"), [("dense", ["start", "end"]), ("stopped", ["start"])])
def test_a_lasting_offset_counts_as_usual_only_after_labels(labels, expected):
    x = plant(6_000)
    x[1_500:, 1] += 30
    assert [state for state, _ in Watched(x, LABELS[labels]).events("tag")] == expected


@pytest.mark.parametrize(("labels", "ending"), [("dense", [("end", "learned")]), ("stopped", [])])
def test_a_new_operating_point_blames_no_sensor(labels, ending):
    x = plant(4_000)
    x[3_000:, :6] += 5 * np.cos(np.arange(6) * np.pi / 6) * x[:, :6].std(axis=0)
    assert Watched(x, LABELS[labels]).events("t2", "tag") == [("start", None), *ending]


def test_one_spike_is_unusual_but_no_alarm():
    x = plant(2_000)
    x[1_900, 3] = 1e18
    run = Watched(x)
    unusual = run.monitor.unusual(run.state, x)
    assert run.events("t2", "spe", "tag") == []
    assert unusual[1_900] > 10
    assert 0.002 < np.mean(unusual > 1) < 0.05


@pytest.mark.parametrize("spike", [-9_999.0, 1e18])
def test_spikes_in_the_training_data_do_not_hide_a_later_ramp(spike):
    x = ramped(plant(4_000), 1, 2_000)
    x[[70, 900, 1_500], 1] = spike
    assert Watched(x).events("tag") == [("start", "1")]


def test_repair_restores_a_redundant_tag_with_one_object():
    healthy = plant(3_000)
    x = ramped(healthy, 2, 2_000)
    (repair,) = {repair for repair in Watched(x).repairs if repair}
    repaired = repair.apply(x)
    assert np.std(repaired[:, 2] - healthy[:, 2]) < 0.25 * healthy[:, 2].std()
    assert np.array_equal(np.delete(repaired, 2, axis=1), np.delete(x, 2, axis=1))
    assert not np.shares_memory(repaired, x)


@pytest.mark.parametrize(("tag", "repair"), [(6, True), (2, False)])
def test_no_repair_of_an_independent_tag_or_unasked(tag, repair):
    run = Watched(ramped(plant(3_000), tag, 2_000), repair=repair)
    assert run.events("tag")
    assert not any(run.repairs)


@pytest.mark.parametrize("unit", [1e-4, 1e4])
@pytest.mark.parametrize(("until", "ending"), [(4_500, "passed"), (7_000, "learned")])
def test_a_rise_in_errors_is_one_alarm_in_any_unit(unit, until, ending):
    errors = unit * np.abs(np.random.default_rng(0).normal(size=7_000))
    errors[3_000:until] *= 3
    assert Watched(plant(7_000), errors=errors).events("error") == [("start", None), ("end", ending)]


def test_errors_that_fall_raise_no_alarm():
    wrong = np.random.default_rng(0).random(6_000) < np.repeat([0.4, 0.02], 3_000)
    assert Watched(plant(6_000), errors=wrong.astype(float)).events("error") == []


@given(cut=st.integers(5, 3_000))
def test_neither_cuts_nor_a_reload_change_anything(cut):
    x, rows = ramped(plant(1_500), 2, 900), np.arange(1_500)
    monitor = InputMonitor(tuple("abcdefg"), True)
    state, notes = monitor.start(), []
    for first in range(0, 1_500, cut):
        if first // cut % 20 == 1:
            state = snapshot.loads(snapshot.dumps(state))
        state, more = monitor.observe(state, x[first : first + cut], rows[first : first + cut])
        notes += more
    assert notes == monitor.observe(monitor.start(), x, rows)[1]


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
    json.dumps(
        [run.notes, run.monitor.describe(run.state), run.monitor.unusual(run.state, x).tolist()], allow_nan=False
    )
    assert run.events("t2", "spe", "tag") == []
    assert len(snapshot.dumps(run.state)) < 4e6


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
    assert np.mean(right) > 0.9


@given(st.lists(st.integers(1, 150), min_size=1, max_size=30), st.integers(1, 200))
def test_the_buffer_keeps_the_newest_rows_and_few_others(sizes, keep):
    recent, rows = Recent(), np.arange(sum(sizes))
    for part in np.split(rows, np.cumsum(sizes)[:-1]):
        recent = recent.add(part, keep=keep)
    assert np.array_equal(recent.newest(keep)[0], rows[-keep:])
    assert recent.size < 2 * keep + 50
