"""What a backtest took, and what became of each lab result: scored, or why not."""

from collections import Counter

from typing_extensions import TypedDict

from trimtab.base.arrays import Bools
from trimtab.evaluation.schedule import Schedule
from trimtab.labels import outcomes
from trimtab.labels.register import NO_SAMPLE, NOT_ITS_OWN
from trimtab.labels.revisions import AGAIN, STALE, STANDS

HISTORY, NO_PREDICTION, SAME_ROW = "history", "no_prediction", "same_row"
REPLACED, STILL_HELD, NO_MEASUREMENT = "replaced", "value_held_on", "no_measurement"

_MEANINGS = {
    HISTORY: "lies at the start of the file, which is not scored",
    NO_PREDICTION: "was sampled while the model gave no value",
    SAME_ROW: "is of the same row as another sample, which was scored",
    REPLACED: "was replaced by a later line for its sample",
    AGAIN: "came again, and counts once",
    STALE: "is older than the result that stands for its sample",
    NO_SAMPLE: "does not say which sample it is of, or takes back a result that never came",
    NOT_ITS_OWN: "is of another analysis",
    STILL_HELD: "is only the historian holding the result before it",
    NO_MEASUREMENT: "is no measurement",
    outcomes.NOT_FINAL: "has a status that does not mean final; name the lab's words in `labels.accept`",
    outcomes.WAITING: "has no readings at its sample time",
}


class Taken(TypedDict):
    tags: int
    target: str
    column_labels: int
    """From the target column."""
    column_is_held: bool
    lab_results: int
    without_result_time: int
    label_first: int | None
    label_every: int | None
    label_delay: int
    label_batch: int | None
    scored_from_row: int


class Account(TypedDict):
    total: int
    """The values in the target column, and the lab's lines."""
    scored: int
    not_scored: dict[str, int]
    """The rest, by reason, commonest first."""


def account(schedule: Schedule, scored: Bools, left_out: Counter[str]) -> Account:
    """`left_out` counts the results that never reached the schedule."""
    reasons, seen = left_out + _of_no_sample(schedule), set()
    for sample in schedule.truth:
        if not sample.rows:
            reasons[sample.outcome] += 1
        elif not scored[row := sample.rows[-1]]:
            reasons[HISTORY if row < schedule.scored_from else NO_PREDICTION] += 1
        elif row in seen:
            reasons[SAME_ROW] += 1
        else:
            seen.add(row)
    return Account(total=len(seen) + reasons.total(), scored=len(seen), not_scored=dict(reasons.most_common()))


def _of_no_sample(schedule: Schedule) -> Counter[str]:
    """The lines that are not a sample's final result."""
    entries = [line.entry for line in schedule.lines]
    reasons = Counter(entry.verdict for entry in entries)
    samples = len({entry.sample for entry in entries if entry.verdict == STANDS})
    reasons[REPLACED] = reasons.pop(STANDS, 0) - samples
    reasons[outcomes.PENDING] = samples - len(schedule.truth)
    return reasons


def meaning(reason: str) -> str:
    """The rest of a sentence that starts with "This result"."""
    # Nobody can release a result in a backtest.
    return _MEANINGS.get(reason) or outcomes.meaning(reason).partition("; release")[0]
