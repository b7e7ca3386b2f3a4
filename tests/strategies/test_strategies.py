from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import orjson
import pytest

from trimtab.base import snapshot
from trimtab.base.algorithm import Algorithm, Batch
from trimtab.base.errors import ConfigError
from trimtab.strategies.adapter import StrategyAdapter
from trimtab.strategies.mechanisms import lowest
from trimtab.strategies.xvselect import contiguous_blocks


class Level(Algorithm):
    """Predicts one number, so that every loss can be worked out by hand."""

    task = "regression"
    choices = ("KEEP", "HALF", "JUMP", "PAST")

    def __init__(self):
        super().__init__()
        self.calls = Counter()

    def start(self, batch):
        return float(batch.y.mean())

    def predict(self, state, x):
        return np.full(len(x), state)

    def half(self, state, batch):
        """Go half way to the batch's mean.

        This line is not for the history.
        """
        self.calls["half"] += 1
        return (state + self.start(batch)) / 2

    def jump(self, state, batch):
        """Go to the batch's mean."""
        return self.start(batch)

    def rise(self, state, batch):
        return state + 1

    @property
    def mechanisms(self):
        return {
            "KEEP": (),
            "HALF": (self.half,),
            "JUMP": (self.jump,),
            "PAST": (self.half, self.rise),
            "RISE": (self.rise,),
        }


class Alternating(Level):
    def custom(self, state, batch, memory):
        count = (memory or 0) + 1
        return ("JUMP" if count % 2 else "KEEP"), count


def batch_of(*values):
    return Batch(np.zeros((len(values), 1)), np.array(values, float))


def flat(*levels):
    return [batch_of(*[level] * 4) for level in levels]


def wandering(count, seed=0):
    rng = np.random.default_rng(seed)
    return [batch_of(*(level + rng.normal(size=7))) for level in rng.normal(size=count).cumsum()]


def run(adapter, batches, state=None):
    steps = []
    for batch in batches:
        steps.append(adapter.learn_batch(state, batch))
        state = steps[-1].state
    return steps


def deployed(adapter, batches):
    return [adapter.model(step.state) for step in run(adapter, batches)]


def test_a_single_mechanism_is_applied_from_the_second_batch_on():
    assert deployed(StrategyAdapter(Level(), "HALF", 0), flat(0, 8, 8)) == [0, 4, 6]


def test_a_sequence_keeps_its_order():
    assert deployed(StrategyAdapter(Level(), "HALF+RISE", 0), flat(0, 8)) == [0, 5]
    assert deployed(StrategyAdapter(Level(), "RISE + HALF", 0), flat(0, 8)) == [0, 4.5]


@pytest.mark.parametrize("correction", [0, 1])
def test_a_custom_rule_keeps_its_memory(correction):
    steps = run(StrategyAdapter(Alternating(), "custom", correction), wandering(5))
    assert [step.note["mechanism"] for step in steps] == [None, "JUMP", "KEEP", "JUMP", "KEEP"]


@pytest.mark.parametrize(
    ("strategy", "words"),
    [
        ("custom", "no custom rule. Use one of xvselect, HALF, JUMP, KEEP, PAST, RISE"),
        ("half", "Did you mean 'HALF'"),
        ("HALF+JUMQ", "'JUMQ' is not a mechanism"),
        ("HALF+", "'' is not a mechanism"),
        ("+".join(["HALF"] * 9), "up to 8"),
    ],
)
def test_a_bad_strategy_is_refused_at_once(strategy, words):
    with pytest.raises(ConfigError, match=words):
        StrategyAdapter(Level(), strategy)


@pytest.mark.parametrize(("rows", "folds"), list(product([2, 7, 10, 53], [2, 10])))
def test_blocks_cover_the_batch_in_order_and_evenly(rows, folds):
    parts = [np.arange(rows)[block] for block in contiguous_blocks(rows, folds)]
    assert np.concatenate(parts).tolist() == list(range(rows))
    assert len(parts) == min(rows, folds)
    assert np.ptp([len(part) for part in parts]) <= 1


def test_xvselect_weighs_blocks_by_size_and_applies_the_winner_to_the_whole_batch():
    last = run(StrategyAdapter(Level(), correction=0, folds=2), [batch_of(0), batch_of(6, 8, 10)])[-1]
    assert last.note["losses"] == pytest.approx({"KEEP": 8, "HALF": 13.5 / 3, "JUMP": 9 / 3, "PAST": 10.5 / 3})
    assert (last.note["mechanism"], last.state.deployed) == ("JUMP", 8)


def test_xvselect_still_adapts_to_a_single_row():
    assert deployed(StrategyAdapter(Level(), correction=0), [batch_of(0), batch_of(8)]) == [0, 4]


def test_xvselect_takes_an_algorithms_own_fold_losses():
    class Offering(Level):
        def fold_losses(self, state, batch, blocks):
            return np.array([np.nan, 2, np.inf, 1])

    note = run(StrategyAdapter(Offering()), flat(0, 0))[-1].note
    assert note["mechanism"] == "PAST"
    assert note["losses"] == {"KEEP": None, "HALF": 2, "JUMP": None, "PAST": 1}


def test_the_first_wins_a_tie_even_with_rounding():
    assert lowest(np.array([1, 0.1 + 0.2, 0.3])) == 1
    assert lowest(np.array([np.nan, np.inf])) == 0


def test_a_shared_step_runs_once_a_fold_and_once_for_the_candidates():
    algorithm = Level()
    run(StrategyAdapter(algorithm, folds=5), wandering(2))
    assert algorithm.calls["half"] == 5 + 1


def test_correction_goes_on_from_the_candidate_that_proved_best():
    last = run(StrategyAdapter(Level(), "KEEP"), flat(0, 8, 7))[-1]
    assert last.state.deployed == 8
    assert last.note["loss"] == 7
    losses = {"KEEP": 7, "HALF": 3, "JUMP": 1, "PAST": 2}
    assert last.note["correction"] == {"overruled": True, "deployed": "KEEP", "best": "JUMP", "losses": losses}


def test_a_sequence_that_equals_a_candidate_can_be_upheld():
    note = run(StrategyAdapter(Level(), "HALF+RISE"), flat(0, 8, 5))[-1].note
    assert not note["correction"]["overruled"]


def test_a_mechanism_outside_the_choices_predicts_but_is_not_carried_forward():
    assert deployed(StrategyAdapter(Level(), "RISE"), flat(0, 0, 0, 0)) == [0, 1, 1, 1]


@pytest.mark.parametrize("steps", [1, 2, 3])
def test_correction_equals_trying_every_recent_sequence(steps):
    algorithm, batches = Level(), wandering(12, seed=steps)

    def follow(state, path, recent):
        for name, batch in zip(path, recent, strict=False):
            for step in algorithm.mechanisms[name]:
                state = step(state, batch)
        return state

    root, recent = algorithm.start(batches[0]), []
    expected = [root]
    for batch in batches[1:]:
        paths = product(algorithm.choices, repeat=len(recent))
        loss = {path: np.abs(follow(root, path, recent) - batch.y).mean().round(9) for path in paths}
        best = min(loss, key=loss.get)
        expected.append(algorithm.half(follow(root, best, recent), batch))
        if len(recent) == steps:
            root = follow(root, best, [recent.pop(0)])
        recent.append(batch)
    assert deployed(StrategyAdapter(Level(), "HALF", steps), batches) == expected


def test_the_oracle_follows_the_same_bases_as_correction():
    batches, oracle = wandering(10), StrategyAdapter(Level(), "oracle", 0)
    states = [step.state for step in run(oracle, batches)]
    best = [oracle.best_in_hindsight(state, batch) for state, batch in zip(states, batches[1:], strict=False)]
    assert best == deployed(StrategyAdapter(Level(), "KEEP"), batches)[1:]


@pytest.mark.parametrize("steps", [0, 1, 2])
def test_lost_candidates_are_recomputed_identically(steps):
    adapter, batches = StrategyAdapter(Level(), correction=steps), wandering(8)
    state = run(adapter, batches[:5])[-1].state
    light, candidates = snapshot.loads(snapshot.dumps(adapter.detach(state)))
    assert (candidates is None) == (steps == 0)
    assert snapshot.dumps(adapter.attach(light, candidates)) == snapshot.dumps(state)
    assert snapshot.dumps(adapter.attach(light, None)) == snapshot.dumps(state)
    ends = [run(adapter, batches[5:], start)[-1] for start in (light, state)]
    assert ends[0].note == ends[1].note


def test_a_restart_goes_on_from_the_deployed_model():
    adapter = StrategyAdapter(Level(), "KEEP")
    state = adapter.restart(run(adapter, flat(0, 8))[-1].state)
    learned = adapter.learn_batch(state, batch_of(8))
    assert (learned.state.deployed, learned.note["correction"]) == (0, None)


def test_notes_are_plain_json_and_say_why():
    first, _, last = (step.note for step in run(StrategyAdapter(Level(), "HALF"), flat(0, 8, 8)))
    assert first.keys() == last.keys()
    assert orjson.loads(orjson.dumps([first, last])) == [first, last]
    assert first["message"] == "Built the first model from 4 labelled rows."
    assert last["message"] == (
        "The model in use had a mean error of 4 on 4 labelled rows. In hindsight the candidate made by JUMP had a mean "
        "error of 0, so learning goes on from it instead of the one made by HALF. Applied HALF, as configured: "
        "Go half way to the batch's mean."
    )


def test_a_class_that_the_model_has_not_met_counts_as_wrong():
    class Binary(Level):
        task = "classification"

        def predict(self, state, x):
            return np.tile([0.9, 0.1], (len(x), 1))

    late = replace(batch_of(0, 0, 0, 2), classes=3)
    note = run(StrategyAdapter(Binary()), [batch_of(0, 1), late])[-1].note
    assert note["loss"] == 0.25
    assert "wrong 25% of the time" in note["message"]
