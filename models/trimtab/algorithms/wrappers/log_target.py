"""`transform: log`: the algorithm fits logarithms, and everything around it stays in the target's units."""

from dataclasses import replace
from typing import Any

import numpy as np

from trimtab.algorithms.wrappers.wrapper import Wrapper
from trimtab.base.adapter import Examples, Forecast, Inputs, Learned
from trimtab.base.logarithms import from_log, log_half_width, plain_half_width, to_log


class LogTarget(Wrapper):
    """Every label must be above zero."""

    def learn(self, state: Any, examples: Examples) -> Learned[Any]:
        slack = None if examples.slack is None else np.nan_to_num(log_half_width(examples.predicted, examples.slack))
        logs = replace(examples, y=to_log(examples.y), predicted=to_log(examples.predicted), slack=slack)
        learned = self.inner.learn(state, logs)
        note = dict(learned.note)
        if note.get("loss") is not None:
            note["message"] += " Errors here are of the logarithm: 0.01 is about 1%."
        return replace(learned, note=note)

    def predict(self, model: Any, inputs: Inputs) -> Forecast:
        forecast = self.inner.predict(model, inputs)
        value = from_log(forecast.value)
        half_width = None if forecast.half_width is None else plain_half_width(value, forecast.half_width)
        return replace(forecast, value=value, half_width=half_width)
