"""`approval = "gains"`: a `steady` model's newest bias under the gains that a person approved."""

from typing import Any

import numpy as np

from trimtab.algorithms.steady import Line
from trimtab.algorithms.wrappers.wrapper import Wrapped, innermost
from trimtab.base.evolving import replace
from trimtab.engine.predictor import Predictor


def under_gains(newest: Predictor, approved: Predictor) -> Predictor:
    """`newest` itself if it has the approved gains. Both have the same settings."""
    line: Line = innermost(newest.model)
    gains = innermost(approved.model).gains
    if np.array_equal(line.gains, gains):
        return newest
    assert line.centre is not None
    # As in a refit, the line turns about the latest labelled rows, so it keeps the level that the lab has given it.
    turned = replace(line, gains=gains, intercept=line.intercept + float((line.gains - gains) @ line.centre))
    return replace(newest, model=_with_line(newest.model, turned))


def _with_line(model: Any, line: Line) -> Any:
    return replace(model, inner=_with_line(model.inner, line)) if isinstance(model, Wrapped) else line
