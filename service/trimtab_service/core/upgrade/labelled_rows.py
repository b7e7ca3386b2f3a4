"""The labelled rows in a state of format 2, as rows that today's engine can learn from.

A state keeps each row as its algorithm saw it: with derived inputs, without the grade, and with means in place of the
rows before. This undoes that as far as it can be undone.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trimtab.base.arrays import Floats, Ints
from trimtab.base.config import ModelConfig
from trimtab.base.layout import Layout
from trimtab.base.rows import Status, columns_by_name
from trimtab.base.snapshot import Plain, find
from trimtab_service.core.serving.inheritance import LabelledRows
from trimtab_service.storage.stats import FeedStats

_MOST_LABELS, _MOST_CELLS = 2000, 8_000_000
_NEAR_EDGES = np.array([0, 1, 7, 25])
_GRADE_FLAGS, _LABELS_A_GRADE = 16, 10
_NEWTON_STEPS = 20


@dataclass(frozen=True)
class _Examples:
    bands: Floats
    """(labels, bands, inputs): the readings, then their means over ever earlier lags."""
    y: NDArray[Any]
    edges: Ints
    """(labels, bands + 1): the lag at which each band starts, and where the last ends."""
    numbers: Ints | None = None
    """Of the rows, where the state knows them."""

    @classmethod
    def without_lags(cls, x: Floats, y: NDArray[Any]) -> "_Examples":
        return cls(x[:, None], y, np.tile([0, 1], (len(y), 1)))


def labelled_rows_in(state: Plain, config: ModelConfig, feed: FeedStats, offsets: Floats | None) -> LabelledRows | None:
    """`offsets` are the intake's. None if the state holds no rows."""
    if (examples := _examples(state["learner"])) is None:
        return None
    layout = Layout(config, config.features or ())
    origins = np.zeros(len(layout.tags))
    if offsets is not None:
        origins = np.nan_to_num(columns_by_name(offsets[None], tuple(feed.tags[: len(offsets)]), layout.tags)[0])
    recent = _recent_rows(state, config)
    x, y, labelled = _spread_out(examples, gap=(state["last_row"] + 1) // max(state["learned"], 1))
    codes, y = _grades(state["learner"], x, y, labelled, config.task == "regression")
    y = np.exp(y) if config.transform == "log" else y
    values = _readings(x, layout, origins, recent[-1])
    if (waiting := state["waiting"]) is not None:
        labelled = np.append(labelled, len(values) + np.arange(len(waiting["y"])))
        values, y = np.vstack([values, waiting["inputs"]["x"]]), np.append(y, waiting["y"])
    # The rows between are only means, so they serve as lags and nothing is learned of how the tags move.
    status = np.full(len(values) + len(recent), Status.EXCLUDED, np.uint8)
    status[labelled] = Status.OK
    # A grade stands until another comes.
    grades = np.vstack([codes, np.full((len(status) - len(codes), codes.shape[1]), np.nan)])
    ages = np.arange(len(status))[::-1]
    rows = {
        "first": max(state["last_row"] + 1 - len(status), 0),
        "tags": (*layout.tags, *layout.categories),
        "values": np.hstack([np.vstack([values, recent]) + origins, grades]),
        "times": None if state["newest_time"] is None else state["newest_time"] - ages * max(feed.spacing, 1),
        "status": status,
        "offsets": np.append(origins, np.zeros(codes.shape[1])),
    }
    labels = y.tolist() if config.task == "regression" else [state["classes"][int(number)] for number in y.tolist()]
    return LabelledRows(rows=rows, labelled=labelled, labels=tuple(labels), learned=state["learned"])


def _window(window: Plain) -> NDArray[Any]:
    rows: NDArray[Any] = np.concatenate(window["chunks"])[-window["capacity"] :]
    return rows


def _examples(learner: Any) -> _Examples | None:
    finder = find(learner, "delays.finder")
    if finder is not None and (finder["response"]["delay"], finder["response"]["width"]) != (0, 1):
        archive, facts = finder["archive"], _window(finder["archive"]["facts"])
        # As far back as the dead time that was found could still be found again.
        reach = 2 * (finder["response"]["delay"] + finder["response"]["width"]) + _NEAR_EDGES[-1]
        edges, numbers = np.minimum(facts[:, 2:], reach).astype(np.int64), facts[:, 0].astype(np.int64)
        return _Examples(_window(archive["bands"]) + archive["offsets"], facts[:, 1], edges, numbers)
    if (archive := find(learner, "regression_bank.archive")) is not None:
        table = _window(archive["window"]) + archive["offsets"]
        return _Examples(table[:, :-1].reshape(len(table), 3, -1), table[:, -1], np.tile(_NEAR_EDGES, (len(table), 1)))
    if (bank := find(learner, "classifier_bank.state")) is not None:
        return _of_classifier(bank["memory"], bank["model"])
    if (line := find(learner, "steady.line")) is not None:
        seen = _window(line["seen"])
        return _Examples.without_lags(seen[:, :-1], seen[:, -1])
    batch = find(learner, "batch")
    return None if batch is None else _Examples.without_lags(batch["x"], batch["y"])


def _of_classifier(memory: Plain, model: Plain) -> _Examples:
    """The newest rows, after the last few of each class that has not come since."""
    y = _window(memory["labels"])[-_MOST_LABELS // 2 :]
    older = memory["reserve_numbers"] < memory["seen"] - len(y)
    features = np.vstack([memory["reserve"][older], _window(memory["features"])[-len(y) :]]) + model["offsets"]
    blocks = features.reshape(len(features), 4 if model.get("timing") is None else 5, -1)
    readings = blocks[:, 0 if model.get("timing") is None else -1]
    return _Examples.without_lags(readings, np.append(memory["reserve_labels"][older], y))


def _spread_out(examples: _Examples, gap: int) -> tuple[Floats, NDArray[Any], Ints]:
    """Each labelled row after rows that have its bands' means; the labels; and which rows those are for."""
    gaps = np.full(len(examples.y), max(gap, 1))
    if examples.numbers is not None:
        gaps = np.abs(np.diff(examples.numbers, prepend=examples.numbers[0] - examples.edges[0, -1])).clip(1)
    lengths = np.minimum(gaps, examples.edges[:, -1])
    fitting = int(np.cumsum(lengths[::-1]).searchsorted(_MOST_CELLS // examples.bands.shape[2], "right"))
    kept = slice(-min(fitting, _MOST_LABELS), None)
    pieces = [
        bands[edges.searchsorted(np.arange(length)[::-1], "right") - 1]
        for bands, edges, length in zip(examples.bands[kept], examples.edges[kept], lengths[kept], strict=True)
    ]
    return np.vstack(pieces).astype(np.float64), examples.y[kept], np.cumsum(lengths[kept]) - 1


def _grades(learner: Any, x: Floats, y: NDArray[Any], labelled: Ints, regression: bool) -> tuple[Floats, NDArray[Any]]:
    """Each row's category codes, and the labels that go with them."""
    if (grades := find(learner, "categories.grades")) is None:
        return np.empty((len(x), 0)), y
    codes = np.array(grades["codes"])
    if not regression:
        return codes[x[:, -_GRADE_FLAGS:].argmax(axis=1)], y
    # A regressor kept its labels less their grade's offset, so any grade will do for a row, given that offset back.
    numbers = np.arange(len(y)) // max(min(_LABELS_A_GRADE, len(y) // len(codes)), 1) % len(codes)
    return codes[numbers[labelled.searchsorted(np.arange(len(x)))]], y + grades["offsets"]["values"][numbers]


def _readings(x: Floats, layout: Layout, origins: Floats, usual: Floats) -> Floats:
    """The real tags. Those that only derived inputs use get the values nearest to `usual` that give those inputs."""
    measured = len(layout.measured)
    values = np.tile(usual, (len(x), 1))
    values[:, :measured] = x[:, :measured]
    if measured == len(layout.tags):
        return values
    wanted, nudges = x[:, measured : len(layout.inputs)], np.diag(1e-6 * (np.abs(usual + origins) + 1e-3))[measured:]
    for _ in range(_NEWTON_STEPS):
        derived = layout.derive(values + origins)
        slopes = layout.derive((values + origins)[:, None] + nudges) - derived[:, None]
        steps = np.nan_to_num(wanted - derived)[:, None] @ np.linalg.pinv(np.nan_to_num(slopes))
        values += steps[:, 0] @ nudges
    return values


def _recent_rows(state: Plain, config: ModelConfig) -> Floats:
    """The last rows before the export, so that the first prediction after it has its lags."""
    history = find(state["histories"], "history")
    assert history is not None
    memory = history["memory"]
    if isinstance(memory, dict):
        return np.vstack([memory["older"], memory["newer"]])
    rows: Floats = memory if memory is not None and config.task == "regression" else history["last"][None]
    return rows
