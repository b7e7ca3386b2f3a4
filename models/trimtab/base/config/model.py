"""A model's configuration. Only `task` is required."""

import math
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from trimtab.base.algorithm import Task
from trimtab.base.config.base import Duration, Name, Names, Section
from trimtab.base.config.label_free import LabelFreeConfig
from trimtab.base.config.reading import LabColumns, ReadingConfig
from trimtab.base.config.upgrade import without_removed_keys
from trimtab.base.expressions import parse_all, tags_in
from trimtab.base.limits import MAX_TAGS

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$"
"""Of a model, a feed or a challenger. Such a name needs no escaping in a URL, a metric or line protocol."""

MAX_DERIVED = 50
STEADY = "steady"


class Condition(Section):
    """Holds while a tag is above, below or equal to a number."""

    tag: Name
    above: float | None = None
    below: float | None = None
    equals: float | None = None

    @model_validator(mode="after")
    def _needs_a_test(self) -> Self:
        if self.above is None and self.below is None and self.equals is None:
            raise ValueError("give `above`, `below` or `equals`")
        return self


class InputConfig(ReadingConfig):
    """How readings are read, put into rows, and judged fit to learn from."""

    running: Condition | Annotated[tuple[Condition, ...], Field(max_length=20)] | None = None
    """The plant is running while all of these hold."""
    settle: Duration | None = None
    """How long after a start-up predictions are doubtful and nothing is learned."""
    ranges: Annotated[dict[Name, tuple[float | None, float | None]], Field(max_length=MAX_TAGS)] = {}
    """The lowest and highest valid value of a tag, or of the target."""
    frozen_after: Annotated[int, Field(ge=2, le=1_000_000)] | None = None
    """A tag is frozen once this many rows in a row have the same value."""
    frozen_exempt: Names = ()
    """Tags that may stand still, such as set points."""

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        for tag, (low, high) in self.ranges.items():
            if low is not None and high is not None and low > high:
                raise ValueError(f"the range of {tag!r} must be [lowest, highest]")
        return self

    def range_of(self, tag: str) -> tuple[float, float]:
        """Infinite where a side is open. Letter case does not matter."""
        given = (sides for name, sides in self.ranges.items() if name.casefold() == tag.casefold())
        low, high = next(given, (None, None))
        return -math.inf if low is None else low, math.inf if high is None else high

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return (self.running,) if isinstance(self.running, Condition) else self.running or ()


def _check_time_of_day(text: str) -> str:
    if not re.fullmatch(r"([01]?[0-9]|2[0-3]):[0-5][0-9]", text):
        raise ValueError(f"{text[:40]!r} is not a time of day such as 06:00")
    return text.zfill(5)


class LabelsConfig(Section):
    """How lab results are read and matched to rows."""

    dead_time: Duration = "0s"
    """How long the process takes to carry what the tags see to the sample point."""
    window: Duration = "0s"
    """The span that a sample averages over, ending at its sample time."""
    max_age: Duration | None = None
    """A new label is not used if it comes, or has waited for its rows, this long after its sample was taken."""
    max_wait: Duration | None = None
    """Close a learning batch that has waited this long, in data time."""
    analysis: Name | None = None
    """Which analysis in a lab file is this model's. By default, the one named like `target`, or the only one."""
    sample_point: Name | None = None
    """Which sample point in a lab file is this model's."""
    accept: Annotated[tuple[Name, ...], Field(min_length=1, max_length=100)] | None = None
    """The lab's status words that mean a result may be learned. By default, the usual words for a final result."""
    sample_time: Annotated[str, AfterValidator(_check_time_of_day)] | None = None
    """The time of day at which samples that have only a date are taken, such as 06:00."""
    precision: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    """The standard deviation of the lab's own method, in the target's units."""
    columns: LabColumns = LabColumns()


class AnalyserConfig(Section):
    """An online analyser of the target. It moves the model's bias between lab results, and the lab corrects it."""

    tag: Name
    dead_time: Duration = "0s"
    """How long after a sample is taken its reading appears."""
    tolerance: Annotated[float, Field(gt=0)] | None = None
    """How far it may drift from the lab before it is set aside. By default, the lab results' standard deviation."""


def _check_some_feature(tags: tuple[str, ...]) -> tuple[str, ...]:
    if not tags:
        raise ValueError("no tag is chosen to predict from. Choose at least one")
    return tags


def _check_derived(derived: dict[str, str]) -> dict[str, str]:
    for name, expression in parse_all(derived).items():
        if not tags_in(expression):
            raise ValueError(f"{name!r} uses no tag")
    return derived


class IntervalsConfig(Section):
    level: Annotated[float, Field(ge=0.5, le=0.99)] = 0.9
    """The share of labels that prediction intervals should cover."""


class SpecConfig(Section):
    """The limits that the quality must stay within, in the target's units."""

    low: float | None = None
    high: float | None = None

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        if self.low is None and self.high is None:
            raise ValueError("give `low`, `high` or both")
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise ValueError("`low` must be below `high`")
        return self


class RetentionConfig(Section):
    days: Annotated[int, Field(ge=1, le=36_500)] = 400
    """Rows, predictions, labels and histories are kept this long after they arrived."""
    versions: Annotated[int, Field(ge=2, le=10_000)] = 50
    """This many of the newest versions can be rolled back to, and ever fewer of the older ones."""


class ModelConfig(Section):
    """A model's configuration. Only `task` is required."""

    task: Task
    target: Name = "target"
    """The column or tag that holds labels."""
    feed: Annotated[str, Field(pattern=NAME_PATTERN)] | None = None
    """The shared feed that the model reads. Without it, the model has a feed of its own."""
    features: Annotated[Names, AfterValidator(_check_some_feature)] | None = None
    """The tags to use. By default, all that come before the first fit."""
    derived: Annotated[dict[Name, str], Field(max_length=MAX_DERIVED), AfterValidator(_check_derived)] = {}
    """Further inputs, computed from tags: {NAME: EXPRESSION}."""
    transform: Literal["none", "log"] = "none"
    """With `log`, the model fits the target's logarithm. Values, intervals and scores stay in the target's units."""
    analyser: AnalyserConfig | None = None
    units: Annotated[str, Field(max_length=32, pattern=r"^[^\x00-\x1f]*$")] = ""
    """The target's engineering units, for display."""
    spec: SpecConfig | None = None
    """With it, each prediction has `off_spec`: the probability that the quality is outside these limits."""
    algorithm: Name = "auto"
    learner: Name | None = None
    params: dict[Name, Any] = {}
    """The algorithm's own settings."""
    strategy: Name | None = None
    """xvselect, custom, a mechanism such as SAM2, or a sequence such as DAM2+DAM1."""
    correction: Annotated[int, Field(ge=0, le=3)] = 1
    """Steps of retrospective correction; 0 turns it off."""
    folds: Annotated[int, Field(ge=2, le=100)] = 10
    batch_size: Annotated[int, Field(ge=1, le=10_000)] = 50
    """Labelled rows in a learning batch."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    approval: bool | Literal["gains"] = False
    """Adapted versions wait until someone promotes them. With gains, the bias of `steady` runs meanwhile."""
    label_free: LabelFreeConfig = LabelFreeConfig()
    input: InputConfig = InputConfig()
    labels: LabelsConfig = LabelsConfig()
    intervals: IntervalsConfig = IntervalsConfig()
    retention: RetentionConfig = RetentionConfig()

    _upgraded = model_validator(mode="before")(without_removed_keys)

    @model_validator(mode="after")
    def _check_features(self) -> Self:
        names = [name.casefold() for name in self.features or ()]
        if len(set(names)) < len(names):
            raise ValueError("`features` names a tag twice")
        if self.target.casefold() in names:
            raise ValueError(f"the target {self.target!r} cannot also be a feature")
        return self

    @model_validator(mode="after")
    def _check_spec(self) -> Self:
        if self.spec is not None and self.task != "regression":
            raise ValueError("`spec` is for regression. A classifier already gives each class's probability")
        return self

    @model_validator(mode="after")
    def _check_design(self) -> Self:
        if self.task != "regression" and (self.analyser or self.transform != "none"):
            raise ValueError(f"`{'analyser' if self.analyser else 'transform'}` is only for regression")
        if self.approval == "gains" and self.algorithm != "steady":
            raise ValueError('`approval = "gains"` is only for the algorithm `steady`')
        if self.analyser and self.analyser.tag.casefold() == self.target.casefold():
            raise ValueError("the analyser needs a tag of its own: `target` names the lab's results")
        no_amounts = {tag.casefold(): "a category" for tag in self.input.categories}
        no_amounts[self.target.casefold()] = "the target"
        ruled = {tag.casefold() for tag in (*(rule.tag for rule in self.input.conditions), *self.input.ranges)}
        for name, expression in parse_all(self.derived).items():
            for tag in (name, *tags_in(expression)):
                if tag.casefold() in no_amounts:
                    raise ValueError(f"the derived input {name!r} cannot use {tag!r}, {no_amounts[tag.casefold()]}")
            if name.casefold() in ruled:
                raise ValueError(f"`input.running` and `input.ranges` take real tags, not the derived input {name!r}")
        return self
