"""What every decoder needs to know about the model, and where it reports."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property
from typing import Literal
from zoneinfo import ZoneInfo

from trimtab.base.algorithm import Task
from trimtab.base.arrays import Ints
from trimtab.base.config import ModelConfig
from trimtab.base.errors import Warnings
from trimtab_service.ingest import limits
from trimtab_service.ingest.memory import LayoutMemory
from trimtab_service.ingest.names import checked, folded, tidy, without_units

Sender = Literal["readings", "lab"]


@dataclass(frozen=True, kw_only=True)
class Repeat:
    """An hour that the clocks showed twice, and in which a body has times."""

    change: int
    """When the second pass began."""
    length: int
    open_times: Ints
    """Those whose pass the body does not show."""
    is_open: bool
    """Whether all of them are. They then stand in the first pass, and otherwise in the second."""
    doubt: str
    """A sentence that says so."""


class Findings:
    """What a body holds beside its readings."""

    def __init__(self, format: str = "JSON", repeats: list[Repeat] | None = None) -> None:
        self.format = format
        """Such as `Parquet`. One feed may get its history from a spreadsheet, and its live data from a script."""
        self.repeats = [] if repeats is None else repeats
        self.text_columns: list[str] = []
        self.quality_columns: list[str] = []
        self.category_names: dict[float, str] = {}


class Context:
    """One is made for each request, so whatever takes work is left until it is needed."""

    def __init__(
        self,
        config: ModelConfig,
        warnings: Warnings,
        known_tags: Sequence[str] = (),
        sent_bytes: int = 0,
        memory: LayoutMemory | None = None,
        sender: Sender = "readings",
    ) -> None:
        self.config = config
        self.input = config.input
        self.target = config.target
        self.task: Task = config.task
        self.warnings = warnings
        self.warn = warnings.add
        self.known_tags = known_tags
        self.known_analyses: Sequence[str] = ()
        """Other names that earlier lab files have given the target."""
        self.memory = memory or LayoutMemory()
        self.sender = sender
        self._sent_bytes = sent_bytes
        self._stated_zone: tzinfo | None = None
        self._met: dict[str, str] = {}
        self.found = Findings()

    def recall(self, question: str) -> str | None:
        """What this sender's deliveries have proved, if they agree. The lab and the historian each have their own."""
        answers = self.answers(question)
        return answers[0] if len(answers) == 1 else None

    def answers(self, question: str) -> list[str]:
        return self.memory.answers(f"{self.sender}: {question}")

    def prove(self, question: str, answer: str) -> None:
        self.memory.prove(f"{self.sender}: {question}", answer)

    def settle(self, question: str, answer: str) -> None:
        """The question's first word is its topic."""
        self.memory.settle(question.split()[0], f"{self.sender}: {question}", answer)

    def aimed_at(self, target: str) -> "Context":
        config = self.config.model_copy(update={"target": target})
        context = Context(config, self.warnings, (), self._sent_bytes, self.memory, self.sender)
        context.found = Findings(self.found.format, self.found.repeats)
        return context

    def muted(self) -> "Context":
        """For a trial, which reports nothing and proves nothing."""
        context = Context(
            self.config, Warnings(), self.known_tags, self._sent_bytes, copy.copy(self.memory), self.sender
        )
        context.found = Findings(self.found.format)
        return context

    def without(self, *settings: str) -> "Context":
        """As if these keys of `input` were not set."""
        defaults = {key: type(self.input).model_fields[key].default for key in settings}
        config = self.config.model_copy(update={"input": self.input.model_copy(update=defaults)})
        context = copy.copy(self)
        context.config, context.input = config, config.input
        return context

    def in_zone(self, stated: tzinfo | None) -> "Context":
        """With the zone that the data itself states, if it does."""
        context = copy.copy(self)
        context._stated_zone = stated
        return context

    @property
    def zone(self) -> tzinfo | None:
        """The zone of times without an offset."""
        return self._stated_zone or (ZoneInfo(self.input.timezone) if self.input.timezone else None)

    def check_cells(self, count: int) -> None:
        """Refuse a table that is far larger than the body that describes it, before it is built."""
        limits.check_expansion(count, self._sent_bytes)

    @cached_property
    def _exact(self) -> frozenset[str]:
        return frozenset([*(self.config.features or self.known_tags), self.target])

    @cached_property
    def _aliases(self) -> dict[str, str]:
        return {folded(sent): tag for sent, tag in self.input.aliases.items()}

    @cached_property
    def _spellings(self) -> dict[str, str]:
        named = [*(condition.tag for condition in self.input.conditions), *self.input.ranges, *self.input.frozen_exempt]
        named += [*self.input.categories, *self.input.aliases.values()]
        # Where two spell a tag differently, the later one wins.
        return {folded(name): name for name in (*named, *self.known_tags, *(self.config.features or ()), self.target)}

    def _spelling(self, key: str) -> str | None:
        # Only the configuration can say that a bracket holds units: among tags met earlier it may tell two apart.
        return self._spellings.get(key) or self._configured.get(without_units(key))

    @cached_property
    def _configured(self) -> dict[str, str]:
        return {folded(name): name for name in (*(self.config.features or ()), self.target)}

    @cached_property
    def categories(self) -> frozenset[str]:
        return frozenset(map(self.spelled, self.input.categories)) - {self.target}

    def _alias(self, name: str) -> str | None:
        if not self._aliases:
            return None
        key = folded(name)
        return self._aliases.get(key) or self._aliases.get(without_units(key))

    def knows(self, name: str) -> bool:
        return name in self._exact or self._spelling(folded(name)) is not None or self._alias(name) is not None

    def tag(self, name: str) -> str:
        """The tag that a name in the body stands for. An alias applies once, so two tags can be swapped."""
        return self.spelled(self.unaliased(name))

    def unaliased(self, name: str) -> str:
        return self._alias(name) or name

    def spelled(self, name: str) -> str:
        """A name as the model spells it, or else as it was first spelled in this body."""
        if name in self._exact:
            return name
        plain = tidy(name)
        key = plain.casefold()
        return self._spelling(key) or self._met.setdefault(key, checked(plain, "tag name"))
