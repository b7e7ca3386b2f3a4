"""What all sections of a configuration share: durations, names, and how a refusal is worded."""

import difflib
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from trimtab.base.errors import ConfigError
from trimtab.base.limits import MAX_NAME_LENGTH, MAX_TAGS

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
