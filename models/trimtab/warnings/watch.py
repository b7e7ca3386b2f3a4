"""Which warnings stand, as a pure function of the predictions that were issued and the lab results that came.

A doubtful prediction says so itself, at once. A warning calls a person, so it opens only when the trouble lasts.
"""

from collections.abc import Iterable
from dataclasses import field, replace
from typing import NamedTuple

from trimtab.base.config import ModelConfig
from trimtab.base.rows import Predictions, Status
from trimtab.base.snapshot import record
from trimtab.feed.clocks import is_ahead
from trimtab.labels.pace import LabPace
from trimtab.warnings.catalogue import CATALOGUE, Finding
from trimtab.warnings.lab_watch import LabCheck, LabWatch

_BY_STATUS = {kind.status: kind for kind in CATALOGUE.values() if kind.status}
_SAYS_NOTHING = {Status.NOT_RUNNING, Status.SETTLING}
_FADING_BESIDE_ANOTHER = 0.25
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
        if not self.levels and not issued.status.any():
            if issued.times is not None:
                time = max(issued.times.item(-1), time or issued.times.item(-1))
            return Watch(self.standing, (), self.labs, row, time), []

        state, changes, levels = self, list[Change](), {finding.key: (finding, level) for finding, level in self.levels}
        opened = {one.finding.key for one in self.standing if one.source == _ROWS}
        times = [None] * len(issued) if issued.times is None else issued.times.tolist()
        lines = zip(issued.status.tolist(), issued.tags_at_fault(), times, strict=True)
        for number, (status, tag, at) in enumerate(lines, issued.first):
            elapsed = 0 if at is None or time is None else at - time
            if elapsed < 0:
                continue
            time = at
            if (status or levels) and status not in _SAYS_NOTHING:
                _fill(levels, _trouble(status, tag), self.labs.pace.gap, elapsed)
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


def _trouble(status: int, tag: str | None) -> Finding | None:
    kind = _BY_STATUS.get(Status(status))
    names_a_tag = kind is not None and "{tag}" in kind.problem
    if kind is None or (names_a_tag and tag is None):
        return None
    return Finding(kind=kind.code, tag=tag if names_a_tag else None, reason=kind.reason)


def _fill(levels: dict[str, tuple[Finding, float]], trouble: Finding | None, gap: int, elapsed: int) -> None:
    """One row's worth. A row names one tag only, so it says less about the others than a good row does."""
    key = trouble.key if trouble else None
    for other, (finding, level) in list(levels.items()):
        if other != key:
            hidden = trouble is not None and finding.kind == "faulty_tag"
            levels[other] = finding, level - _share(finding, gap, elapsed) * (_FADING_BESIDE_ANOTHER if hidden else 1)
            if levels[other][1] <= 1 - _FULL:
                del levels[other]
    if trouble and key:
        levels[key] = trouble, min(levels.get(key, (trouble, 0.0))[1] + _share(trouble, gap, elapsed), 1.0)


def _share(finding: Finding, gap: int, elapsed: int) -> float:
    """The part of its delay that one row stands for."""
    delay = finding.entry.after
    return min(max(1 / (delay.gaps * gap), elapsed / delay.time), 1 / delay.least_rows)
