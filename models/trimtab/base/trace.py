"""What was known and said about each row when it came, kept until its label does."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trimtab.base.adapter import Examples, Inputs
from trimtab.base.arrays import Floats, Ints
from trimtab.base.evolving import replace
from trimtab.base.snapshot import record

SUPERVISED, ADAPTED, SERVED, HALF_WIDTH, LOSS = range(5)


@record("trace")
class Trace:
    inputs: Inputs
    answers: Floats
    """(n, 5): the supervised model's answer, the label-free one, the one served, the interval's half width, and what
    that would be for faulty tags and overdue labels alone."""
    members: NDArray[Any] | None
    troubles: NDArray[Any] | None = None
    """(n, 3, tags): what was made of the readings, as `inputs.rulings` describes it. None if all were good."""

    def __len__(self) -> int:
        return len(self.answers)

    def take(self, index: Ints) -> "Trace":
        return Trace(
            inputs=take_inputs(self.inputs, index),
            answers=self.answers[index],
            members=_take(self.members, index),
            troubles=_take(self.troubles, index),
        )


def gather(traces: Sequence[Trace], windows: Sequence[Sequence[int]], regression: bool) -> Trace:
    """One line for each window of row numbers: the mean of its rows. `traces` hold those rows, in row order."""
    rows = np.array([row for window in windows for row in window], np.int64)
    found = _find(traces, rows)
    if len(rows) == len(windows):
        return found
    sizes = np.array([len(window) for window in windows])
    ends = np.cumsum(sizes)

    def mean(values: NDArray[Any]) -> NDArray[Any]:
        totals = np.add.reduceat(values, ends - sizes, axis=0, dtype=np.float64)
        return np.asarray(totals / sizes.reshape(-1, *[1] * (values.ndim - 1)), values.dtype)

    answers = mean(found.answers)
    if not regression:
        # Class numbers do not average: the window's last row speaks for it.
        answers = np.where(np.isnan(answers), np.nan, found.answers[ends - 1])
    inputs = replace(take_inputs(found.inputs, ends - 1), x=mean(found.inputs.x), context=mean(found.inputs.context))
    members = None if found.members is None else mean(found.members)
    return Trace(inputs=inputs, answers=answers, members=members, troubles=_take(found.troubles, ends - 1))


def _find(traces: Sequence[Trace], rows: Ints) -> Trace:
    def holder(row: int) -> int:
        return bisect_right(traces, row, key=lambda trace: int(trace.inputs.rows[0])) - 1

    low, high = holder(int(rows.min())), holder(int(rows.max()))
    if low == high:
        numbers = traces[low].inputs.rows
        whole = len(rows) == len(numbers) and bool((rows == numbers).all())
        return traces[low] if whole else traces[low].take(np.searchsorted(numbers, rows))
    holders = np.array([holder(row) for row in rows.tolist()])
    cuts = np.flatnonzero(np.diff(holders)) + 1
    parts = [
        _find([traces[run[0]]], part) for run, part in zip(np.split(holders, cuts), np.split(rows, cuts), strict=True)
    ]
    return Trace(
        inputs=join_inputs([part.inputs for part in parts]),
        answers=np.concatenate([part.answers for part in parts]),
        members=join_members([(len(part), part.members) for part in parts]),
        troubles=join_members([(len(part), part.troubles) for part in parts]),
    )


def _take(values: NDArray[Any] | None, index: slice | Ints) -> NDArray[Any] | None:
    return None if values is None else values[index]


def take_inputs(inputs: Inputs, index: slice | Ints) -> Inputs:
    return Inputs(
        inputs.x[index],
        inputs.context[index],
        inputs.rows[index],
        _take(inputs.edges, index),
        _take(inputs.categories, index),
    )


def join_inputs(parts: Sequence[Inputs]) -> Inputs:
    edges = [part.edges for part in parts if part.edges is not None]
    categories = [part.categories for part in parts if part.categories is not None]
    return Inputs(
        np.concatenate([part.x for part in parts]),
        np.concatenate([part.context for part in parts]),
        np.concatenate([part.rows for part in parts]),
        np.concatenate(edges) if edges else None,
        np.concatenate(categories) if categories else None,
    )


def join_members(parts: Sequence[tuple[int, NDArray[Any] | None]], classes: int = 0) -> NDArray[Any] | None:
    """Stack (row count, members) pairs, with zeros for rows that had no model and for classes met since."""
    given = [members for _, members in parts if members is not None]
    if not given:
        return None
    shape = (*given[0].shape[1:-1], max(classes, *(members.shape[-1] for members in given)))
    if len(parts) == 1 and given[0].shape[1:] == shape:
        return given[0]
    joined = np.zeros((sum(count for count, _ in parts), *shape), given[0].dtype)
    start = 0
    for count, members in parts:
        if members is not None:
            joined[start : start + count, ..., : members.shape[-1]] = members
        start += count
    return joined


def take_examples(examples: Examples, index: slice | Ints) -> Examples:
    return replace(
        examples,
        inputs=take_inputs(examples.inputs, index),
        y=examples.y[index],
        ids=examples.ids[index],
        predicted=examples.predicted[index],
        members=_take(examples.members, index),
        trusted=examples.trusted[index],
        slack=_take(examples.slack, index),
    )


def join_examples(first: Examples, second: Examples) -> Examples:
    slack = [np.zeros(len(part)) if part.slack is None else part.slack for part in (first, second)]
    return Examples(
        inputs=join_inputs([first.inputs, second.inputs]),
        y=np.concatenate([first.y, second.y]),
        classes=second.classes,
        ids=np.concatenate([first.ids, second.ids]),
        predicted=np.concatenate([first.predicted, second.predicted]),
        members=join_members([(len(first), first.members), (len(second), second.members)], second.classes),
        trusted=np.concatenate([first.trusted, second.trusted]),
        slack=None if first.slack is None and second.slack is None else np.concatenate(slack),
    )
