"""What a model's lab results are of, as their earlier deliveries showed: the analysis, sample point and units."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from trimtab.base.config import ModelConfig
from trimtab.base.errors import InputError
from trimtab.base.readings import LabResult
from trimtab.labels.outcomes import OTHER_ANALYSIS, OTHER_POINT, OTHER_UNITS

_UNNAMED_TARGET = ModelConfig.model_fields["target"].default


@dataclass(frozen=True)
class LabSource:
    """Each is the first that came. What the settings name is right as well."""

    analysis: str | None = None
    sample_point: str | None = None
    units: str | None = None
    analysis_is_proven: bool = False
    """Otherwise it is only the one that came first, which gives way to one that is named like the target."""

    def after(self, lines: Sequence[LabResult], config: ModelConfig, has_labels: bool) -> "LabSource":
        """With whatever this delivery is the first to show."""
        source = self._with_analysis(_names(line.analysis for line in lines), config, has_labels)
        own = [line for line in lines if (line.sample_point or line.units) and source._has_analysis(line, config)]
        if not source.sample_point and not config.labels.sample_point:
            points = _names(line.sample_point for line in own)
            source = replace(source, sample_point=_sole(points, "samples from", "labels.sample_point"))
        found = Counter(line.units for line in own if line.units and source._has_point(line, config))
        if found and not source.units and config.task == "regression":
            # Labels that came without units were in the model's own.
            usual = config.units if has_labels and config.units else found.most_common(1)[0][0]
            source = replace(source, units=next((units for units in found if _could_be(units, config.units)), usual))
        return source

    def why_foreign(self, line: LabResult, config: ModelConfig) -> str | None:
        if not self._has_analysis(line, config):
            return OTHER_ANALYSIS
        if not self._has_point(line, config):
            return OTHER_POINT
        if line.units and self.units and _unit(line.units) not in map(_unit, (self.units, config.units)):
            return OTHER_UNITS
        return None

    def was_misled(self, later: "LabSource", config: ModelConfig) -> bool:
        """Whether the analysis that came first has turned out to be another than the model's."""
        was_guess = self.analysis is not None and not self.analysis_is_proven and not config.labels.analysis
        return was_guess and later.analysis != self.analysis

    def _with_analysis(self, found: list[str], config: ModelConfig, has_labels: bool) -> "LabSource":
        wanted = config.labels.analysis or config.target
        is_named = wanted != _UNNAMED_TARGET
        if _is_among(wanted, found):
            return replace(self, analysis=wanted, analysis_is_proven=True) if is_named else self
        if self.analysis or config.labels.analysis or (has_labels and is_named):
            return self
        return replace(self, analysis=_sole(found, "results for", "labels.analysis"))

    def _has_analysis(self, line: LabResult, config: ModelConfig) -> bool:
        known = (config.labels.analysis,) if config.labels.analysis else (config.target, self.analysis)
        return not line.analysis or _is_among(line.analysis, known)

    def _has_point(self, line: LabResult, config: ModelConfig) -> bool:
        return not line.sample_point or _is_among(line.sample_point, [config.labels.sample_point or self.sample_point])


def is_same_source(one: LabResult, other: LabResult) -> bool:
    return (one.analysis, one.sample_point, one.units) == (other.analysis, other.sample_point, other.units)


def _names(given: Iterable[str | None]) -> list[str]:
    return list({name.casefold(): name for name in dict.fromkeys(given) if name}.values())


def _is_among(name: str, names: Iterable[str | None]) -> bool:
    return name.casefold() in (known.casefold() for known in names if known)


def _sole(names: list[str], what: str, setting: str) -> str | None:
    if len(names) > 1:
        listed = ", ".join(map(repr, names[:10]))
        raise InputError(f"There are {what} {listed}. Set `{setting}` to this model's.", setting=setting)
    return next(iter(names), None)


@lru_cache(maxsize=256)
def _unit(text: str) -> tuple[str, ...]:
    """Its parts, however they are spaced: `wt%` is `% wt`, and `°C` is `deg C`. A ratio's sides keep their order."""
    plain = re.sub(r"°|\bdeg(rees?)?", "", unicodedata.normalize("NFKC", text).casefold().replace("μ", "u"))
    return tuple(sorted(re.findall(r"[%‰]|[\w/]+", re.sub(r"\s*/\s*", "/", plain))))


def _could_be(units: str, declared: str) -> bool:
    """An engineer may write `%` for the lab's `wt%`."""
    one, other = set(_unit(units)), set(_unit(declared))
    return bool(other) and (one <= other or other <= one)


def by_analysis(results: Iterable[LabResult]) -> dict[tuple[str, str], list[LabResult]]:
    """The results of each analysis and sample point, whatever their letter case."""
    groups: dict[tuple[str, str], list[LabResult]] = {}
    for result in results:
        groups.setdefault(((result.analysis or "").casefold(), (result.sample_point or "").casefold()), []).append(
            result
        )
    return groups
