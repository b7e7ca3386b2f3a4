"""What a feed's deliveries have proved about how they are written, so that a small one need not prove it again."""

from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import Any, NamedTuple

Proofs = dict[str, list[str]]
"""Each question, such as `readings: date order`, with every answer that some delivery has proved."""

_MOST_QUESTIONS, _MOST_ANSWERS = 200, 4


class Position(NamedTuple):
    """Where a live feed is."""

    newest: int | None = None
    spacing: int = 0
    now: int | None = None


class LayoutMemory:
    """Made for one request, or for files that belong together. It never changes the values that it was given."""

    def __init__(
        self,
        proofs: Proofs | None = None,
        repeated_hour: dict[str, Any] | None = None,
        locate: Callable[[], Position] = Position,
        *,
        untimed: bool = False,
    ) -> None:
        self.untimed = untimed
        """The feed's rows have no times, so no key is guessed to hold one."""
        self.proofs = proofs or {}
        self.repeated_hour = repeated_hour
        """What came in the last hour that the clocks showed twice, for some days after it."""
        self.is_second_pass: bool | None = None
        """The verdict on this request's times in that hour, which must hold each time that its body is read."""
        self._locate = locate

    @cached_property
    def position(self) -> Position:
        """It costs a query, and is needed only at midnight and when the clocks go back."""
        return self._locate()

    def detached(self) -> "LayoutMemory":
        """A copy that has already asked where its feed is, and so can be sent to another process."""
        memory = copy(self)
        memory.position, memory._locate = self.position, Position
        return memory

    def answers(self, question: str) -> list[str]:
        return self.proofs.get(question, [])

    def prove(self, question: str, answer: str) -> None:
        answers = self.answers(question)
        has_room = len(answers) < _MOST_ANSWERS if answers else len(self.proofs) < _MOST_QUESTIONS
        if answer not in answers and has_room:
            self.proofs = self.proofs | {question: [*answers, answer]}

    @property
    def zoned(self) -> bool | None:
        """Whether the times are true UTC, or else a clock of unknown zone. None until a time has come."""
        answers = [*self.answers("readings: times"), *self.answers("lab: times")]
        return "zoned" in answers if answers else None
