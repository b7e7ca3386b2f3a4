"""Why a prediction moved between two rows: each tag's Shapley value, with all its lags."""

from dataclasses import replace

import numpy as np

from trimtab.base.adapter import Inputs
from trimtab.base.arrays import Bools, Floats
from trimtab.base.readings import Label, class_key
from trimtab.base.rows import Rows
from trimtab.base.trace import take_inputs
from trimtab.engine.engine import Engine
from trimtab.engine.predictor import Predictor

_MOST_STEPS, _MOST_ORDERS, _MOST_CELLS = 200, 8, 2_000_000


def tag_parts(engine: Engine, predictor: Predictor, before: Rows, after: Rows, of: Label | None) -> dict[str, float]:
    """What one version makes of the move from the last row of `before` to that of `after`. The parts sum to it.

    For a classifier, the move is that of the probability `of` a class.
    """
    first, last = (take_inputs(engine.inputs_for(predictor, rows), slice(-1, None)) for rows in (before, after))
    names = (*predictor.tags, *engine.layout.categories)
    random = np.random.default_rng(0)
    orders = [random.permutation(len(names)) for _ in range(min(_MOST_STEPS // len(names) + 1, _MOST_ORDERS))]
    # Each order is also taken backwards, which makes the split exact wherever tags act in pairs at most.
    ranks = np.argsort([*orders, *(order[::-1] for order in orders)], axis=1)
    changed = (ranks[:, None, :] < np.arange(len(names) + 1)[:, None]).reshape(-1, len(names))
    size = _MOST_CELLS // (last.x.size + last.context.size) + 1
    mixes = (_mixed(first, last, changed[at : at + size]) for at in range(0, len(changed), size))
    answers = np.concatenate([_answers(engine, predictor, mix, of) for mix in mixes]).reshape(len(ranks), -1)
    parts = np.take_along_axis(np.nan_to_num(np.diff(answers)), ranks, axis=1).mean(axis=0)
    return dict(zip(names, parts.tolist(), strict=True))


def _mixed(first: Inputs, last: Inputs, changed: Bools) -> Inputs:
    """A row for each line of `changed`, with the later readings of the tags that it marks."""
    width, mix = last.x.shape[1], take_inputs(last, np.zeros(len(changed), np.int64))
    tags = changed[:, :width]
    context = np.where(np.tile(tags, last.context.shape[1] // width), last.context, first.context)
    mix = replace(mix, x=np.where(tags, last.x, first.x), context=context)
    if first.categories is None or last.categories is None:
        return mix
    return replace(mix, categories=np.where(changed[:, width:], last.categories, first.categories))


def _answers(engine: Engine, predictor: Predictor, inputs: Inputs, of: Label | None) -> Floats:
    values = engine.prober(predictor, 0).ask(inputs)
    if of is None:
        return values
    is_it = [class_key(label) == class_key(of) for label in predictor.classes[: values.shape[1]]]
    return np.asarray(values[:, : len(is_it)] @ np.array(is_it, float))
