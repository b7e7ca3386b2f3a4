"""How the bank and the Gaussian process answer together."""

from functools import cached_property

import numpy as np

from trimtab.algorithms.banks import Singles
from trimtab.algorithms.plant_regressor.process import Process
from trimtab.algorithms.regression_bank import members as bank
from trimtab.algorithms.regression_bank.view import GIVEN_BLOCKS
from trimtab.base.adapter import Forecast, Inputs
from trimtab.base.arrays import Floats, compiled
from trimtab.base.snapshot import record
from trimtab.delays.response import Lens, Response

BANK, PROCESS, SPREAD, HALF_WIDTH = range(len(bank.MEMBERS), len(bank.MEMBERS) + 4)
"""The columns of a forecast's `members` that follow those of the bank's members."""

# A row's spread is the disagreement among the bank's members plus these shares of: the usual error; that error for
# each standard deviation to the nearest labelled row; the process's own doubt; and its distance from the bank.
_LEAST, _BY_NOVELTY, _BY_DOUBT, _BY_PARTING = 0.08, 0.3, 0.5, 0.2
_MOST_NOVEL = 50.0


@record("plant_regressor.model")
class Model:
    lens: Lens
    focus: Response
    dead_time: int
    bank: bank.Model
    process: Process | None
    share: float
    """The process's part in the answer."""
    usual_error: float
    multiple: float
    """The interval's half width, in spreads; NaN while unknown."""

    @cached_property
    def _variance(self) -> np.float64:
        """The total variance of the readings, as the bank weighs them."""
        return np.float64(self.bank.view.trust.sum())

    def features(self, inputs: Inputs) -> Floats:
        assert inputs.edges is not None
        return self.lens.means(inputs.x, inputs.context, inputs.edges)

    def predict(self, inputs: Inputs) -> Forecast:
        features = self.features(inputs)
        of_bank, members, distances = self.bank.answer(features[:, : GIVEN_BLOCKS * inputs.x.shape[1]], inputs.rows)
        of_process, doubt = (
            self.process.predict(features, inputs.rows) if self.process else (of_bank, self.usual_error / 2)
        )
        value, recorded = np.empty(len(of_bank)), np.empty((len(of_bank), HALF_WIDTH + 1), np.float32)
        novelty = np.sqrt(distances[:, 0] / self._variance)
        half_width = self.usual_error * (_LEAST + _BY_NOVELTY * np.minimum(novelty, _MOST_NOVEL)) + _BY_DOUBT * doubt
        _join(
            of_bank,
            members,
            self.bank.weights,
            of_process,
            self.bank.bounds,
            self.share,
            self.multiple,
            half_width,
            value,
            recorded,
        )
        return Forecast(value, recorded, half_width)


@compiled
def _join(
    of_bank: Floats,
    members: Singles,
    weights: Floats,
    of_process: Floats,
    bounds: Floats,
    share: float,
    multiple: float,
    widths: Floats,
    value: Floats,
    recorded: Singles,
) -> None:
    """Blend the answers. `widths` comes as a part of each row's spread, and leaves as its interval's half width."""
    for row in range(len(value)):
        apart = min(max(of_process[row], bounds[0]), bounds[1]) - of_bank[row]
        value[row], disagreement = of_bank[row] + share * apart, 0.0
        for member in range(BANK):
            disagreement += weights[member] * abs(members[row, member])
            recorded[row, member] = members[row, member] - share * apart
        spread = widths[row] + disagreement + _BY_PARTING * abs(apart)
        widths[row] = multiple * spread
        recorded[row, BANK], recorded[row, PROCESS] = -share * apart, (1 - share) * apart
        recorded[row, SPREAD], recorded[row, HALF_WIDTH] = spread, widths[row] if multiple > 0 else 0.0
