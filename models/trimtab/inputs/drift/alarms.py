"""Alarms as events with a start and an end."""

from typing import Any, Literal

from trimtab.base.adapter import Note
from trimtab.base.snapshot import record
from trimtab.inputs.drift.scores import SPE, T2, TAGS

Ending = Literal["passed", "learned", "renamed"]

_STARTS = {
    "t2": "Inputs unlike the training data: the process is running outside its usual range.",
    "spe": "Inputs unlike the training data: the tags no longer move together as they did.",
    "tag": "Inputs unlike the training data: {tag} reads {side} than the other tags imply.",
    "error": "Errors against the labels have grown.",
}
_ENDS = {
    "t2": "The process is back within its usual range.",
    "spe": "The tags move together as usual again.",
    "tag": "{tag} agrees with the other tags again.",
    "error": "Errors against the labels are back near their earlier level.",
}
_LEARNED = {
    "t2": "Labels have come from the new operating range, so it now counts as usual.",
    "spe": "Labels have come since the tags changed how they move together, so that now counts as usual.",
    "tag": "{tag} has stayed off for so long, with labels coming, that its readings now count as usual.",
    "error": "Errors have stayed higher for so long that their new level now counts as usual.",
}
_RENAMED = "Another tag now explains the unusual inputs better than {tag} does."


@record("monitor-alarm")
class Alarm:
    alarm: Literal["t2", "spe", "tag", "error"]
    since_row: int
    tag: int = -1
    high: bool = True

    @classmethod
    def of(cls, column: int, row: int, high: bool) -> "Alarm":
        if column >= TAGS:
            return cls(alarm="tag", since_row=row, tag=column - TAGS, high=high)
        return cls(alarm="t2" if column == T2 else "spe", since_row=row)

    @property
    def column(self) -> int:
        """The column of the scores that an input alarm is about."""
        return TAGS + self.tag if self.alarm == "tag" else T2 if self.alarm == "t2" else SPE

    def describe(self, tags: tuple[str, ...]) -> dict[str, Any]:
        tag = tags[self.tag] if self.alarm == "tag" else None
        message = _STARTS[self.alarm].format(tag=tag, side="higher" if self.high else "lower")
        return {"alarm": self.alarm, "tag": tag, "since_row": self.since_row, "message": message}

    def started(self, tags: tuple[str, ...]) -> Note:
        return {"kind": "alarm", "row": self.since_row, "state": "start", **self.describe(tags)}

    def ended(self, tags: tuple[str, ...], row: int, why: Ending) -> Note:
        note = {**self.started(tags), "row": row, "state": "end", "reason": why}
        wording = {"passed": _ENDS[self.alarm], "learned": _LEARNED[self.alarm], "renamed": _RENAMED}[why]
        return {**note, "message": wording.format(tag=note["tag"])}
