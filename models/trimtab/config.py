"""A model's configuration. Only `task` is required."""

import codecs
import difflib
import re
import zoneinfo
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from trimtab.algorithm import Task
from trimtab.errors import ConfigError
from trimtab.limits import MAX_NAME_LENGTH, MAX_TAGS

SECOND = 1_000_000
_UNITS = {"ms": 1e-3, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
_DURATION_PART = r"(\d{1,9}(?:\.\d{1,9})?) ?(ms|min|s|m|h|d|w) ?"
_LONGEST_DURATION = 3660 * 86_400 * SECOND


def micros(duration: str | None) -> int:
    """A duration such as `90s` or `1h30m` in microseconds; 0 for None."""
    parts = re.findall(_DURATION_PART, duration or "")
    return round(sum(float(number) * _UNITS[unit] for number, unit in parts) * SECOND)


def _check_duration(text: str) -> str:
    if not re.fullmatch(f"0|(?:{_DURATION_PART}){{1,4}}", text) or micros(text) > _LONGEST_DURATION:
        raise ValueError(f"{text!r} is not a duration of up to ten years, such as 30s, 1m, 8h or 2d")
    return text


def _check_zone(name: str) -> str:
    try:
        zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        hint = did_you_mean(name, zoneinfo.available_timezones())
        raise ValueError(f"{name!r} is not an IANA zone such as Europe/Amsterdam.{hint}") from None
    return name


def _check_encoding(name: str) -> str:
    try:
        codecs.lookup(name)
        b"    ".decode(name, "replace")
    except (LookupError, ValueError):
        raise ValueError(f"{name!r} is not a text encoding such as utf-8 or cp1250") from None
    return name


def did_you_mean(word: str, known: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(word, list(known), n=1, cutoff=0.4)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


Duration = Annotated[str, Field(max_length=64, examples=["1m"]), AfterValidator(_check_duration)]
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH, pattern=r"^[^\x00-\x1f]+$")]
Names = Annotated[tuple[Name, ...], Field(max_length=MAX_TAGS)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _name_the_nearest_key(cls, given: Any) -> Any:
        for key in given if isinstance(given, Mapping) else ():
            if key not in cls.model_fields:
                hint = did_you_mean(str(key)[:80], cls.model_fields) or f" Known keys: {', '.join(cls.model_fields)}."
                raise ValueError(f"unknown key {str(key)[:80]!r}.{hint}")
        return given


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


class InputConfig(Section):
    """How readings are read, put into rows, and judged fit to learn from."""

    timezone: Annotated[Name, AfterValidator(_check_zone)] | None = None
    """The IANA zone of times that state none. Without it they are UTC, with a warning."""
    day_first: bool | None = None
    """Whether 04/03/2025 is 4 March. Needed only where the data leaves it open."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Needed only where the data leaves it open, as in 1,234."""
    encoding: Annotated[Name, AfterValidator(_check_encoding)] | None = None
    """The text encoding, if not UTF-8, UTF-16 or Windows-1252."""
    time_column: Name | Literal[False] | None = None
    """The column that holds the time, if it is not found; false takes the rows in order, without times."""
    quality: Literal["opc-da", "opc-ua", "aveva", "ip21", "ignition"] | None = None
    """What numeric quality codes mean."""
    missing: Annotated[tuple[float, ...], Field(max_length=100)] = ()
    """Numbers that stand for no reading, such as -9999."""
    interval: Duration | None = None
    """The spacing of rows. Without it, rows are taken as they come."""
    max_hold: Duration | None = None
    """How long a reading stands on the grid without a newer one. By default 8h, or two intervals if longer."""
    lateness: Duration | None = None
    """How long, in data time, a row waits for a silent tag. By default, two intervals."""
    running: Condition | Annotated[tuple[Condition, ...], Field(max_length=20)] | None = None
    """The plant is running while all of these hold."""
    ranges: Annotated[dict[Name, tuple[float | None, float | None]], Field(max_length=MAX_TAGS)] = {}
    """The lowest and highest valid value of a tag, or of the target."""
    frozen_after: Annotated[int, Field(ge=2, le=1_000_000)] | None = None
    """A tag is frozen once this many rows in a row have the same value."""
    frozen_exempt: Names = ()
    """Tags that may stand still, such as set points."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.interval is not None and micros(self.interval) < 1000:
            raise ValueError("`interval` must be at least 1ms")
        for tag, (low, high) in self.ranges.items():
            if low is not None and high is not None and low > high:
                raise ValueError(f"the range of {tag!r} must be [lowest, highest]")
        return self

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return (self.running,) if isinstance(self.running, Condition) else self.running or ()


class LabColumns(Section):
    """Column names in a lab file, where they are not the usual ones."""

    sample_id: Name | None = None
    sample_point: Name | None = None
    analysis: Name | None = None
    sampled_at: Name | None = None
    result_at: Name | None = None
    value: Name | None = None
    status: Name | None = None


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
    columns: LabColumns = LabColumns()


class LabelFreeConfig(Section):
    """What a classifier does when labels stop."""

    mode: Literal["guarded", "always", "shadow", "off"] = "guarded"
    method: Literal["tracker", "pointwise"] = "tracker"
    patience: Annotated[int, Field(ge=0, le=10_000_000)] = 200
    """Rows without a label before labels count as overdue."""


class IntervalsConfig(Section):
    level: Annotated[float, Field(ge=0.5, le=0.99)] = 0.9
    """The share of labels that prediction intervals should cover."""


class MonitoringConfig(Section):
    repair: bool = False
    """Replace a drifting tag by what the others imply, if they imply it well."""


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
    features: Annotated[tuple[Name, ...], Field(min_length=1, max_length=MAX_TAGS)] | None = None
    """The tags to use. By default, all that come before the first fit."""
    units: Annotated[str, Field(max_length=32, pattern=r"^[^\x00-\x1f]*$")] = ""
    """The target's engineering units, for display."""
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
    approval: bool = False
    """Adapted versions wait until someone promotes them."""
    label_free: LabelFreeConfig = LabelFreeConfig()
    input: InputConfig = InputConfig()
    labels: LabelsConfig = LabelsConfig()
    intervals: IntervalsConfig = IntervalsConfig()
    monitoring: MonitoringConfig = MonitoringConfig()
    retention: RetentionConfig = RetentionConfig()

    @model_validator(mode="after")
    def _check_features(self) -> Self:
        names = [name.casefold() for name in self.features or ()]
        if len(set(names)) < len(names):
            raise ValueError("`features` names a tag twice")
        if self.target.casefold() in names:
            raise ValueError(f"the target {self.target!r} cannot also be a feature")
        return self


_Settings = TypeVar("_Settings", bound=BaseModel)


def validated(kind: type[_Settings], given: Any, where: str = "") -> _Settings:
    """Validate settings, and word any refusal for the person who wrote them."""
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise ConfigError(" ".join(_complaint(kind, item, where) for item in error.errors()[:5])) from None


def _complaint(kind: type[BaseModel], item: Mapping[str, Any], where: str) -> str:
    # Pydantic adds the name of each union member it tried to the location.
    keys = [str(key)[:80] for key in item["loc"] if not re.search(r"[\[(]|^constrained-", str(key))]
    message = item["msg"].removeprefix("Value error, ")
    if item["type"] == "extra_forbidden":
        known = ", ".join(kind.model_fields) or "none"
        message = "unknown key." + (did_you_mean(keys[-1], kind.model_fields) or f" Known keys: {known}.")
    place = ".".join(filter(None, [where, *keys])) or "configuration"
    return f"{place}: {message}" + ("" if message.endswith((".", "?")) else ".")
