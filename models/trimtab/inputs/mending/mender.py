"""Readings in; out come the rows that the model is given, and what was done to them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trimtab.base.arrays import Bools, Floats, Ints, compiled
from trimtab.base.config import ModelConfig
from trimtab.base.rows import Status, Statuses
from trimtab.inputs.fitting import SHORT_GAP
from trimtab.inputs.knowledge import InputKnowledge
from trimtab.inputs.mending import memory as remembered
from trimtab.inputs.mending.inference import Fitted, pull_of, standardise
from trimtab.inputs.mending.memory import TagMemory
from trimtab.inputs.mending.reporting import AGES, ALTERNATIVE, DISPUTES, LOSSES, RUNS, USED, Stakes
from trimtab.inputs.mending.signals import ALL_TESTS, GOOD, IMPLAUSIBLE, NO_TESTS, STANDSTILL_TESTS, STUCK
from trimtab.inputs.mending.tracking import track
from trimtab.inputs.model import LIMITS, LONGEST_GAP, MEAN

_LOOSEST = {"regression": np.array([np.inf, 0.5]), "classification": np.array([0.6, 0.4])}
"""As in `Stakes`. A class is often just what moves one tag against the others."""
_LENIENCE = np.array([1.5, 2.0, 3.0])[:, None]
"""For each test, while lab results come. They correct a slow error before it matters."""
_SETTLING = int(Status.SETTLING)
_LATE = 3
"""A row that comes so many intervals after the last does not follow it."""


@dataclass(frozen=True, kw_only=True)
class Mended:
    """Each array is (rows, tags)."""

    states: Statuses
    """A `TagState`, or one of the three in `reporting`."""
    used: Floats
    alternative: Floats
    """What else the tag may stand at: its reading if that was not used, and the re-zeroed one if it was."""
    losses: Floats
    """The standard deviation of the error that the used value brings to the prediction."""
    disputes: Floats
    """How far the prediction is off if the alternative is right, and nothing has shown that it is not."""
    runs: Floats
    """For how many rows a sound reading has stood, or lately did; minus those of a gap; 0 in a fault."""
    ages: Floats
    """For how many rows the trouble has lasted."""
    memory: TagMemory

    @cached_property
    def troubled(self) -> bool:
        return bool(self.states.any())


class Mender:
    def __init__(self, config: ModelConfig, judged: bool) -> None:
        """Unless rows are `judged`, only missing readings are replaced."""
        self._config, self._judged = config, judged
        self._rules: dict[tuple[str, ...], tuple[Bools, Floats]] = {}

    def rules(self, tags: tuple[str, ...]) -> tuple[Bools, Floats]:
        """Which tags may stand still, and the longest standstill that `input.frozen_after` allows each."""
        if tags not in self._rules:
            rules = self._config.input
            names = {name.casefold() for name in rules.frozen_exempt}
            exempt = np.array([tag.casefold() in names for tag in tags], bool)
            self._rules[tags] = exempt, np.where(exempt, np.inf, (rules.frozen_after or np.inf) - 1)
        return self._rules[tags]

    def mend(
        self,
        known: InputKnowledge | None,
        before: TagMemory,
        tags: tuple[str, ...],
        readings: Floats,
        where: tuple[Ints, Ints, Statuses],
        *,
        levels: bool,
    ) -> Mended:
        """`where` has the rows' numbers, places and statuses. Without `levels`, only silence and standstill count."""
        tests = NO_TESTS if not self._judged else ALL_TESTS if levels else STANDSTILL_TESTS
        context = np.empty((3, len(readings)), np.int64)
        interval = _describe(*where, tests, before.row, before.place, before.interval, context)
        model, stakes = _unmodelled(len(tags)) if known is None else self._modelled(known)
        memory = before.tags.copy() if known is None else _brought_up_to(known, before)
        if not levels:
            memory[[remembered.SHIFT, remembered.OFFSET]] = 0
        states, cells = np.empty(readings.shape, np.uint8), np.empty((len(readings), AGES + 1, len(tags)))
        track(readings, context, memory, model, stakes, self.rules(tags)[1], states, cells)
        after = TagMemory(
            tags=memory,
            revision=-1 if known is None else known.model.revision,
            row=where[0].item(-1),
            place=where[1].item(-1),
            interval=interval,
        )
        return Mended(
            states=states,
            used=np.ascontiguousarray(cells[:, USED]),
            alternative=cells[:, ALTERNATIVE],
            losses=cells[:, LOSSES],
            disputes=cells[:, DISPUTES],
            runs=np.ascontiguousarray(cells[:, RUNS]),
            ages=cells[:, AGES],
            memory=after,
        )

    def rule_breakers(self, tags: tuple[str, ...], status: Statuses, readings: Floats, mended: Mended) -> Ints:
        """The tag behind each status that a rule in `input` gave; -1 for the other rows."""
        ranged = {name.casefold() for name in self._config.input.ranges}
        voided = np.isnan(readings) & np.array([tag.casefold() in ranged for tag in tags])
        outside = np.where((status == Status.OUT_OF_RANGE) & voided.any(axis=1), voided.argmax(axis=1), -1)
        standing = np.where(mended.states == STUCK, mended.ages + 1, mended.runs) * ~self.rules(tags)[0]
        return np.where(status == Status.FROZEN_INPUT, standing.argmax(axis=1), outside)

    def _modelled(self, known: InputKnowledge) -> tuple[Fitted, Stakes]:
        model, sensitivity, width = known.model, known.sensitivity, len(known.model.precision)
        fitted = Fitted(model.table, model.precision, model.persistence, model.distances, model.slow_gain)
        return fitted, Stakes(
            gains=sensitivity.gains if sensitivity else np.zeros(width),
            yardstick=known.yardstick,
            lags=sensitivity.lags if sensitivity else np.zeros(1),
            tails=sensitivity.tails if sensitivity else np.zeros((width, 1)),
            confirmed=known.rulings.confirmed,
            lab_due=known.lab_due,
            lenient=model.table[LIMITS:] * _LENIENCE,
            loosest=_LOOSEST[self._config.task],
        )


def _unmodelled(width: int) -> tuple[Fitted, Stakes]:
    """With these, a missing reading is repeated and nothing else is done."""
    table, zeros = np.zeros((LIMITS, width)), np.zeros(width)
    table[LONGEST_GAP] = SHORT_GAP
    fitted = Fitted(table, np.zeros((0, 0)), np.zeros((0, 0, 0)), zeros, 0.0)
    return fitted, Stakes(zeros, np.inf, np.zeros(1), np.zeros((width, 1)), zeros, 0, table[LIMITS:], zeros)


def _brought_up_to(known: InputKnowledge, before: TagMemory) -> Floats:
    """A copy of the memory in the terms of this input model, without the faults that the lab has cleared."""
    memory, model = before.tags.copy(), known.model
    if before.revision == model.revision:
        return memory
    unread = np.isnan(memory[remembered.READING])
    memory[remembered.VALUE, unread] = model.table[MEAN, unread]
    dead = (memory[remembered.STATE] == STUCK) | (memory[remembered.STATE] == IMPLAUSIBLE)
    onsets = np.where(dead, before.row - memory[remembered.DEAD_ROWS], memory[remembered.ONSET])
    cleared = (dead | (memory[remembered.SHIFT] > 0)) & (known.rulings.cleared >= np.maximum(onsets, 0))
    memory[remembered.VALUE, cleared] = memory[remembered.READING, cleared]
    memory[remembered.STATE, cleared] = GOOD
    for part in (remembered.SHIFT, remembered.OFFSET, remembered.INFERRED, remembered.FAULT_ROWS):
        memory[part, cleared] = 0
    if before.revision < 0:
        memory[remembered.MEAN_VALUE] = model.table[MEAN]
    z = np.empty(memory.shape[1])
    for values, pull in ((remembered.VALUE, remembered.PULL), (remembered.MEAN_VALUE, remembered.MEAN_PULL)):
        standardise(memory[values], model.table, z)
        pull_of(model.precision, z, memory[pull])
    # Neither true nor false, so that the residuals are measured again.
    memory[remembered.INFERRED] *= 2
    return memory


@compiled
def _describe(
    numbers: Ints, places: Ints, status: Statuses, tests: int, row: int, place: int, interval: int, context: Ints
) -> int:
    """Fill the `context` that `track` takes, and give the last interval."""
    for at in range(len(numbers)):
        context[0, at] = numbers[at]
        # In a start-up, tags are not expected to agree.
        context[1, at] = min(tests, STANDSTILL_TESTS) if status[at] == _SETTLING else tests
        context[2, at] = numbers[at] == row + 1 and places[at] - place <= _LATE * interval
        row, place, interval = numbers[at], places[at], places[at] - place
    return interval
