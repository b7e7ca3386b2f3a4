"""Following the clusters must not cost accuracy where a limit stays put, nor be given up where the classes move."""

import numpy as np
import pytest

from benchmarks.label_free import accuracy, last_reason, run
from benchmarks.label_free_streams import FIXED, MOVING
from trimtab.base import snapshot


def gain(stream, settings=None, **config):
    """The points that are gained on a frozen model, and the backtest."""
    data = stream(np.random.default_rng(1))
    frozen, result = (run(data, 500, given, **config) for given in ({"mode": "off"}, settings or {}))
    return accuracy(result) - accuracy(frozen), result


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("sliding clusters", "looks_fixed"),
        ("sliding, far apart", "undecided"),
        ("sliding, 3% wrong labels", "looks_fixed"),
        ("a low and a high limit", "looks_fixed"),
        ("turning clusters", "looks_fixed"),
        ("meeting and passing", "merged"),
    ],
)
def test_a_fixed_limit_costs_nothing(name, reason):
    gained, result = gain(FIXED[name], algorithm="paired", strategy="custom")
    assert (gained > -1, last_reason(result)) == (True, reason)


@pytest.mark.parametrize("name", ["halves, swaying", "rings, turning", "meeting and going back"])
def test_classes_that_the_tracker_cannot_follow_cost_nothing(name):
    assert gain(MOVING[name])[0] > -1


@pytest.mark.parametrize("name", ["sliding clusters", "chequers, turning"])
def test_clusters_that_overlap_or_trade_places_are_followed(name):
    gained, result = gain(MOVING[name], algorithm="paired", strategy="custom")
    assert gained > 20
    assert snapshot.loads(snapshot.dumps(result._state.label_free)).shadow.guard.boundary.doubt is None


def test_where_the_data_cannot_tell_it_holds_still_and_names_the_setting():
    gained, result = gain(MOVING["sliding, far apart"], algorithm="paired", strategy="custom")
    note = [note for note in result.notes if note["kind"] == "source"][-1]
    assert (gained, note["needs_labels"]) == (0, True)
    assert "cannot tell" in note["message"]
    assert "label_free.boundary" in note["message"]


@pytest.mark.parametrize(
    ("name", "settings", "reason"),
    [
        ("sliding, far apart", {"boundary": "moving"}, "allowed"),
        ("sliding clusters", {"boundary": "fixed"}, "fixed_limit"),
    ],
)
def test_a_declaration_decides(name, settings, reason):
    gained, result = gain(MOVING[name], settings, algorithm="paired", strategy="custom")
    assert (gained > 20, last_reason(result)) == (reason == "allowed", reason)
