"""What becomes of a label. The names are stored. An outcome can also be its rows' status, such as `not_running`."""

from trimtab.base.config import ModelConfig, micros
from trimtab.base.readings import LabResult

MATCHED = "matched"
WAITING = "waiting"
WITHDRAWN = "withdrawn"
DISCARDED = "discarded"
BOUND = "bound"
IMPOSSIBLE = "impossible"
NOT_POSITIVE = "not_positive"
TOO_OLD = "too_old"

_MEANINGS = {
    WAITING: "has no rows at its sample time yet, and waits for them",
    WITHDRAWN: "was withdrawn",
    DISCARDED: "was discarded by a person",
    TOO_OLD: "is older than `labels.max_age`",
    BOUND: "is a bound, not a measurement",
    IMPOSSIBLE: "is outside the target's valid range",
    NOT_POSITIVE: "is zero or below, so it has no logarithm for `transform: log`",
    "not_running": "was sampled while the plant was not running",
    "out_of_range": "was sampled while a tag was outside its valid range",
    "frozen_input": "was sampled while a tag was frozen",
    "no_data": "was sampled while no tag had a reading",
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


def unfit(result: LabResult, config: ModelConfig) -> str | None:
    """Why a result is nothing to learn from, whatever its rows."""
    if result.value is None:
        return WITHDRAWN
    if result.qualifier in ("<", ">"):
        return BOUND
    if config.task == "regression" and config.target in config.input.ranges:
        low, high = config.input.ranges[config.target]
        if (low is not None and float(result.value) < low) or (high is not None and float(result.value) > high):
            return IMPOSSIBLE
    if config.transform == "log" and float(result.value) <= 0:
        return NOT_POSITIVE
    return None


def is_too_old(sampled_at: int | None, now: int | None, config: ModelConfig) -> bool:
    """Whether a sample is past `labels.max_age` at a moment of data time."""
    if config.labels.max_age is None or sampled_at is None or now is None:
        return False
    return 0 < micros(config.labels.max_age) < now - sampled_at


def keeps_its_place(outcome: str, rows_came_first: bool) -> bool:
    """A revised label stays where it was in the log, so that the model equals one that only saw the right value.

    Only a label whose rows now lie after that place goes to the end.
    """
    return outcome != MATCHED or rows_came_first
