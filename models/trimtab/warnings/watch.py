"""Which warnings stand, as a pure function of the predictions that were issued and the lab results that came.

A doubtful prediction says so itself, at once. A warning calls a person, so it opens only when the trouble lasts.
"""

from collections.abc import Iterable
from dataclasses import field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from trimtab.base.config import ModelConfig
from trimtab.base.evolving import replace
from trimtab.base.rows import Predictions, Status
from trimtab.base.snapshot import record
from trimtab.feed.clocks import is_ahead
from trimtab.labels.pace import LabPace
from trimtab.warnings.catalogue import CATALOGUE, Finding
from trimtab.warnings.lab_watch import LabCheck, LabWatch

_BY_STATUS = {kind.status: kind for kind in CATALOGUE.values() if kind.status}
_BY_STATE = {kind.state: kind for kind in CATALOGUE.values() if kind.state}
_SAYS_NOTHING = {Status.NOT_RUNNING, Status.SETTLING}
_SAYS_NOTHING_OF_TAGS = {Status.NO_DATA, Status.STALE}
_FULL = 1 - 1e-9
_ROWS, _LABS, _MODEL = "rows", "labs", "model"


@record("standing-warning")
class Standing:
    finding: Finding
    row: int
    time: int | None
    """Of the newest row when it opened."""
    source: str

    @property
    def place(self) -> int:
        return self.row if self.time is None else self.time


class Change(NamedTuple):
    finding: Finding
    opened: bool
    row: int
    time: int | None

    @property
    def place(self) -> int:
        return self.row if self.time is None else self.time


@record("watch")
class Watch:
    standing: tuple[Standing, ...] = ()
    levels: tuple[tuple[Finding, float], ...] = ()
    """Rows with a trouble fill its level, and other rows drain it. Its warning opens at 1 and closes at 0."""
    labs: LabWatch = field(default_factory=LabWatch)
    row: int = -1
    time: int | None = None

    def after_rows(self, issued: Predictions, now: int | None = None) -> tuple["Watch", list[Change]]:
        """Backfilled rows say nothing about the plant now, and are passed over.

        With `now`, rows that follow a clock which ran ahead and has been put right are not taken for backfill.
        """
        row, time = issued.first + len(issued) - 1, self.time
        if not len(issued):
            return self, []
        if time and now and issued.times is not None and is_ahead(time, now):
            time = time if is_ahead(issued.times.item(-1), now) else None
        if not self.levels and not issued.status.any() and issued.tag_states is None:
            if issued.times is not None:
                time = max(issued.times.item(-1), time or issued.times.item(-1))
            return Watch(self.standing, (), self.labs, row, time), []

        state, changes, levels = self, list[Change](), {finding.key: (finding, level) for finding, level in self.levels}
        opened = {one.finding.key for one in self.standing if one.source == _ROWS}
        times = [None] * len(issued) if issued.times is None else issued.times.tolist()
        lines, steady = zip(issued.status.tolist(), _troubles(issued), times, strict=True), None
        for number, (status, troubles, at) in enumerate(lines, issued.first):
            elapsed = 0 if at is None or time is None else at - time
            if elapsed < 0:
                continue
            time = at
            if (troubles or levels) and troubles is not steady and status not in _SAYS_NOTHING:
                moved = _fill(levels, troubles, status not in _SAYS_NOTHING_OF_TAGS, self.labs.pace.gap, elapsed)
                # A fault may last for months, and more of the same rows then change nothing.
                steady = None if moved else troubles
                due = {key for key, (_, level) in levels.items() if level >= _FULL or key in opened}
                if due != opened:
                    findings = [levels[key][0] for key in sorted(due)]
                    state, opened = replace(state, row=number, time=time)._with(_ROWS, findings, changes), due
        state = replace(state, levels=tuple(levels.values()), row=row, time=time)
        return state._with(_ROWS, [levels[key][0] for key in sorted(opened)], changes), changes

    def counted(self, rows: Iterable[int]) -> list[int]:
        """Which labels of these rows `after_labels` would heed. Dense labels need no checks made for the rest."""
        pace, places = self.labs.pace, []
        for place, row in enumerate(rows):
            if pace.counts(row):
                pace = LabPace(row=row)
                places.append(place)
        return places

    def after_labels(self, checks: Iterable[LabCheck], config: ModelConfig) -> tuple["Watch", list[Change]]:
        state, changes, labs = self, list[Change](), self.labs
        regression, level = config.task == "regression", config.intervals.level
        for check in checks:
            before, labs = labs, labs.after(check, regression, level)
            if labs is not before and (labs.disagrees or labs.none_learned or state.standing):
                findings = [Finding("lab_disagrees", config.target, labs.disagrees)] if labs.disagrees else []
                # A tag that breaks a rule in `input` keeps results from being learned, and has a warning of its own.
                explained = any(map(state.stands, ("faulty_tag", "no_data", "stale_rows")))
                if labs.none_learned and explained and not state.stands("labs_not_learned"):
                    labs = replace(labs, unlearned=0)
                elif labs.none_learned:
                    findings.append(Finding("labs_not_learned", config.target))
                state = state._with(_LABS, findings, changes)
        return Watch(state.standing, state.levels, labs, state.row, state.time), changes

    def after_findings(self, findings: Iterable[Finding], source: str = _MODEL) -> tuple["Watch", list[Change]]:
        """Take all that a source finds wrong now, such as `Engine.findings`. What it no longer finds is closed."""
        changes: list[Change] = []
        return self._with(source, findings, changes), changes

    def stands(self, kind: str) -> bool:
        return any(one.finding.kind == kind for one in self.standing)

    def _with(self, source: str, findings: Iterable[Finding], changes: list[Change]) -> "Watch":
        new = {finding.key: finding for finding in findings}
        if not new and not self.standing:
            return self
        standing = []
        for one in self.standing:
            if one.source != source:
                standing.append(one)
            elif finding := new.pop(one.finding.key, None):
                standing.append(replace(one, finding=finding))
            else:
                changes.append(Change(one.finding, opened=False, row=self.row, time=self.time))
        for finding in new.values():
            standing.append(Standing(finding=finding, row=self.row, time=self.time, source=source))
            changes.append(Change(finding, opened=True, row=self.row, time=self.time))
        return replace(self, standing=tuple(standing))


def _troubles(issued: Predictions) -> list[dict[str, Finding]]:
    """What each row has against it, by key. Rows that follow each other with the same share one object."""
    parts = [part for part in (issued.status, issued.faults, issued.tag_states) if part is not None]
    marks, tags = np.column_stack(parts), issued.tags_at_fault()
    starts = [0, *(np.flatnonzero((marks[1:] != marks[:-1]).any(axis=1)) + 1).tolist(), len(issued)]
    lines: list[dict[str, Finding]] = []
    for start, stop in pairwise(starts):
        named = [(_BY_STATUS.get(Status(issued.status.item(start))), tags[start])]
        if issued.status.item(start) not in _SAYS_NOTHING_OF_TAGS:
            named += [(_BY_STATE.get(one.state), one.tag) for one in issued.troubles(start)]
        found: dict[str, Finding] = {}
        for kind, tag in named:
            if kind is not None and (tag is not None or "{tag}" not in kind.problem):
                finding = Finding(kind=kind.code, tag=tag if "{tag}" in kind.problem else None, reason=kind.reason)
                # A tag's own state says more than the row's status, unless that is a rule which the user set.
                if finding.key not in found or found[finding.key].entry.state:
                    found[finding.key] = finding
        lines += [found] * (stop - start)
    return lines


def _fill(
    levels: dict[str, tuple[Finding, float]], troubles: dict[str, Finding], tags_seen: bool, gap: int, elapsed: int
) -> bool:
    """One row's worth. Says whether any level has moved."""
    moved = False
    for key, (finding, level) in list(levels.items()):
        if key not in troubles and (tags_seen or finding.kind != "faulty_tag"):
            levels[key], moved = (finding, level - _share(finding, gap, elapsed)), True
            if levels[key][1] <= 1 - _FULL:
                del levels[key]
    for key, finding in troubles.items():
        level = levels[key][1] if key in levels else 0.0
        levels[key], moved = (finding, min(level + _share(finding, gap, elapsed), 1.0)), moved or level < 1
    return moved


def _share(finding: Finding, gap: int, elapsed: int) -> float:
    """The part of its delay that one row stands for."""
    delay = finding.entry.after
    return min(max(1 / (delay.gaps * gap), elapsed / delay.time), 1 / delay.least_rows)
