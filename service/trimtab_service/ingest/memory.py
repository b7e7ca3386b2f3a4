"""What a feed's deliveries have proved about how they are written, so that a small one need not prove it again."""

from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import Any, NamedTuple

Proofs = dict[str, list[str]]
"""Each question, such as `readings: date order`, with every answer that some delivery has proved."""

_MOST_QUESTIONS, _MOST_ANSWERS, _MOST_OF_A_TOPIC = 200, 4, 50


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
        self.passes: list[bool | None] = []
        """Whether this request is in that hour's second pass, once asked. It holds each time that its body is read."""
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

    def knows_of(self, topic: str) -> bool:
        return any(f": {topic} " in question for question in self.proofs)

    def settle(self, topic: str, question: str, answer: str) -> None:
        """An answer that replaces the one before. Only a topic's latest questions are kept, since there may be many."""
        if self.answers(question) != [answer]:
            old = [each for each in self.proofs if f": {topic} " in each and each != question][:-_MOST_OF_A_TOPIC]
            self.proofs = {each: kept for each, kept in self.proofs.items() if each not in old} | {question: [answer]}

    @property
    def zoned(self) -> bool | None:
        """Whether the times are true UTC, or else a clock of unknown zone. None until a time has come."""
        answers = [*self.answers("readings: times"), *self.answers("lab: times")]
        return "zoned" in answers if answers else None
