"""What every decoder needs to know about the model, and where it reports."""

from collections.abc import Iterable
from functools import cached_property

from trimtab.algorithm import Task
from trimtab.config import ModelConfig
from trimtab.errors import Warnings
from trimtab_service.ingest.names import checked, folded, tidy


class Context:
    def __init__(self, config: ModelConfig, warnings: Warnings, known_tags: Iterable[str] = ()) -> None:
        self.config = config
        self.input = config.input
        self.target = config.target
        self.task: Task = config.task
        self._warnings = warnings
        self.warn = warnings.add
        named = [*(condition.tag for condition in self.input.conditions), *self.input.ranges, *self.input.frozen_exempt]
        # Where two spell a tag differently, the later one wins.
        self._known = [*named, *known_tags, *(config.features or ()), config.target]
        self._exact = frozenset([*(config.features or known_tags), config.target])
        self._met: dict[str, str] = {}

    def aimed_at(self, target: str) -> "Context":
        return Context(self.config.model_copy(update={"target": target}), self._warnings)

    def muted(self) -> "Context":
        return Context(self.config, Warnings())

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {folded(name): name for name in self._known}

    def knows(self, name: str) -> bool:
        return name in self._exact or folded(name) in self._spellings

    def tag(self, name: str) -> str:
        """A tag as the model spells it, or else as it was first spelled in this body."""
        if name in self._exact:
            return name
        plain = tidy(name)
        key = plain.casefold()
        return self._spellings.get(key) or self._met.setdefault(key, checked(plain, "tag name"))
