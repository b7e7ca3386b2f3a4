"""A simulated reactor. Nothing here comes from a real plant.

Its catalyst ages and is renewed, its feed changes, one thermocouple drifts, and the lab now and then stops grading
the product. It all repeats, and it runs fast: one catalyst lasts five hours.
"""

import math
from dataclasses import dataclass

import numpy as np

CYCLE = 9000
_FEED_CHANGES = (3300, 7200)
_THERMOCOUPLE, _THERMOCOUPLE_FAULT = "TI104 bed middle", range(5100, 5900)
_GRADED = (range(1200), range(2000, 2600))
_GRADES = ("on-spec", "light", "heavy")


@dataclass(frozen=True)
class Moment:
    reactor: dict[str, float]
    conversion: float
    """In percent, as an exact analyser would see it."""
    product: dict[str, float]
    grade: str | None
    """None while the lab is not grading."""
    drifted: dict[str, float]
    """What the thermocouple that drifts would read."""


class Plant:
    def __init__(self, seed: int = 0) -> None:
        self._random = np.random.default_rng(seed)
        self._step = -1
        self._swings = np.zeros(3)
        self._heavy_feed = 0.0

    def noise(self, size: float) -> float:
        return float(self._random.normal(0, size))

    def step(self) -> Moment:
        self._step += 1
        age = self._step % CYCLE
        reactor, conversion = self._react(age)
        product, grade = self._make_product(age)
        fault = 0.03 * (age - _THERMOCOUPLE_FAULT.start) if age in _THERMOCOUPLE_FAULT else 0
        drifted = {_THERMOCOUPLE: round(reactor[_THERMOCOUPLE] + fault, 3)}
        return Moment(reactor, conversion, product, grade if any(age in span for span in _GRADED) else None, drifted)

    def _react(self, age: int) -> tuple[dict[str, float], float]:
        self._swings = 0.985 * self._swings + self._random.normal(0, 0.17, 3)
        self._heavy_feed += 0.03 * ((_FEED_CHANGES[0] <= age < _FEED_CHANGES[1]) - self._heavy_feed)
        flow, inlet, pressure = (np.array([120, 352, 31]) + np.array([6, 3, 0.7]) * self._swings).tolist()
        # First order, with Arrhenius' law. No tag shows the catalyst's activity or the feed's make-up.
        activity = (1 - 0.35 * age / CYCLE) * (1 - 0.13 * self._heavy_feed)
        rate = 1.9 * activity * math.exp(-11_000 * (1 / (inlet + 273) - 1 / 625)) * (pressure / 31) ** 0.6
        bed = inlet + 14 - 0.08 * (flow - 120)
        readings = {
            "FC101 feed flow": flow + self.noise(0.4),
            "TI102 inlet": inlet + self.noise(0.2),
            "TI103 bed top": 0.6 * inlet + 0.4 * bed + self.noise(0.25),
            _THERMOCOUPLE: bed + self.noise(0.25),
            "TI105 outlet": bed + 4 + 0.3 * (pressure - 31) + self.noise(0.25),
            "PI106 pressure": pressure + self.noise(0.05),
            "PDI107 bed drop": 0.9 * (flow / 120) ** 2 * 31 / pressure + self.noise(0.008),
        }
        return {tag: round(value, 3) for tag, value in readings.items()}, 100 * (1 - math.exp(-rate * 120 / flow))

    def _make_product(self, age: int) -> tuple[dict[str, float], str]:
        """The grades' readings turn slowly round, so a model that stands still ends up confusing them."""
        grade = int(self._random.choice(3, p=(0.5, 0.25, 0.25)))
        angle = 2 * math.pi * (grade / 3 + age / CYCLE)
        readings = {
            "DI201 density": 842 + 6 * (math.cos(angle) + self.noise(0.22)),
            "VI202 viscosity": 3.1 + 0.4 * (math.sin(angle) + self.noise(0.22)),
        }
        return {tag: round(value, 3) for tag, value in readings.items()}, _GRADES[grade]
