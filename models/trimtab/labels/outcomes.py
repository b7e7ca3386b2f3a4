"""What becomes of a label. The names are stored. An outcome can also be its rows' status, such as `not_running`."""

from trimtab.base.config import ModelConfig, micros
from trimtab.base.readings import LabResult
from trimtab.labels.statuses import is_final

MATCHED = "matched"
WAITING = "waiting"
WITHDRAWN = "withdrawn"
DISCARDED = "discarded"
BOUND = "bound"
IMPOSSIBLE = "impossible"
NOT_POSITIVE = "not_positive"
TOO_OLD = "too_old"
PENDING = "pending"
NOT_FINAL = "not_final"
NO_CLOCK = "no_clock"
HOUR_REPEATS = "hour_repeats"
REPEAT = "repeat"
ID_IN_DOUBT = "id_in_doubt"
OTHER_ANALYSIS = "other_analysis"
OTHER_POINT = "other_sample_point"
OTHER_UNITS = "other_units"
SUPERSEDED = "superseded"

FOREIGN = (OTHER_ANALYSIS, OTHER_POINT, OTHER_UNITS)
SET_ASIDE = (NOT_FINAL, NO_CLOCK, HOUR_REPEATS, REPEAT, ID_IN_DOUBT, *FOREIGN)
"""Kept unlearned until a person, a setting or the lab's next word decides."""

_MEANINGS = {
    WAITING: "has no rows at its sample time yet, and waits for them",
    WITHDRAWN: "was withdrawn",
    DISCARDED: "was discarded by a person",
    PENDING: "has no result yet",
    NOT_FINAL: "has a status that does not mean final; release it, or name the lab's words in `labels.accept`",
    NO_CLOCK: "has a date but no time of day; say when samples are taken in `labels.sample_time`, or set "
    "`labels.window` to 1d if each covers its whole day",
    HOUR_REPEATS: "was sampled in the hour that the clocks showed twice; release it if that was the first time, or "
    "else discard it and send it with its offset",
    REPEAT: "repeats what was said of its sample before a correction; discard it, unless that correction was wrong",
    ID_IN_DOUBT: "has the id of an earlier sample but another time; release it as a sample of its own, and discard "
    "the earlier one if it corrects that",
    OTHER_ANALYSIS: "is of another analysis than the model learns; if the lab has renamed that, set `labels.analysis`",
    OTHER_POINT: "is from another sample point than the earlier results; if that was renamed, set "
    "`labels.sample_point`",
    OTHER_UNITS: "is in other units than the earlier results, and nothing is converted; if they are the same units, "
    "set `units` to the new spelling",
    SUPERSEDED: "was set aside, and the lab has had a later word on its sample",
    TOO_OLD: "is older than `labels.max_age`",
    BOUND: "is a bound, not a measurement",
    IMPOSSIBLE: "is outside the target's valid range",
    NOT_POSITIVE: "is zero or below, so it has no logarithm for `transform: log`",
    "not_running": "was sampled while the plant was not running",
    "out_of_range": "was sampled while a tag was outside its valid range",
    "frozen_input": "was sampled while a tag was frozen",
    "no_data": "was sampled while no tag had a reading",
    "stale": "was sampled while the feed was silent, and is learned if the missing readings are sent",
    "settling": "was sampled while the plant was settling after a start-up",
    "stuck": "was sampled while a tag that matters was stuck",
    "implausible": "was sampled while a tag that matters had a wild reading",
    "outside": "was sampled while a tag was outside its usual range, and does not bear that reading out",
    "contradicts": "was sampled while a tag contradicted the others, and does not bear that reading out",
    "filled": "was sampled while a tag that matters had no reading, and is far from the prediction",
    "recovering": "was sampled just after a sensor fault, and is far from the prediction",
    "stuck_analyser": "repeats the results before it, as a stuck analyser does; release it if it is real",
    "learned": "has been learned",
    "queued": "waits for the worker, or for its learning batch to fill",
    "held": "is far from both the prediction and the last result; release or discard it",
    "excluded": "lies in a span that was excluded from learning",
    "rolled_back": "was unlearned by a rollback",
    "quarantined": "came in a batch that could not be learned",
}


def meaning(outcome: str) -> str:
    """The rest of a sentence that starts with "This label"."""
    return _MEANINGS[outcome]


def unfit(result: LabResult, config: ModelConfig, released: bool = False) -> str | None:
    """Why a result is nothing to learn from, whatever its rows. A person who has `released` it has made it final."""
    if result.value is None:
        return WITHDRAWN
    if result.qualifier in ("<", ">"):
        return BOUND
    if config.task == "regression" and config.input.ranges:
        low, high = config.input.range_of(config.target)
        if not low <= float(result.value) <= high:
            return IMPOSSIBLE
    if config.transform == "log" and float(result.value) <= 0:
        return NOT_POSITIVE
    if not (released or is_final(result.status, config.labels)):
        return NOT_FINAL
    return HOUR_REPEATS if result.hour_repeats and not released else None


def is_too_old(sampled_at: int | None, now: int | None, config: ModelConfig) -> bool:
    """Whether a sample is past `labels.max_age` at a moment of data time."""
    if config.labels.max_age is None or sampled_at is None or now is None:
        return False
    return 0 < micros(config.labels.max_age) < now - sampled_at


def keeps_its_place(before: str, outcome: str, rows_came_first: bool) -> bool:
    """A revised label stays where it was in the log, so that the model equals one that only saw the right value.

    It goes to the end if its rows now lie after that place, or if the lab has only now made it final.
    """
    return outcome != MATCHED or (rows_came_first and before != NOT_FINAL)
