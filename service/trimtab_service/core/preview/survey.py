"""What recorded data holds, for a person to check before a model is built on it. Times are milliseconds since 1970."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from trimtab.base.algorithm import Task
from trimtab.base.arrays import Floats, Ints
from trimtab.base.config import ModelConfig
from trimtab.base.errors import Notice
from trimtab.base.readings import LabResult, Table
from trimtab.design.flaws import FaultCode, dead_tags, duplicates, fault_codes, lab_fault_codes
from trimtab.labels.overlap import other_period
from trimtab.labels.register import judged_alone
from trimtab.labels.source import by_analysis

_PREVIEW_ROWS, _PREVIEW_TAGS, _TREND_POINTS = 8, 30, 40
_MOST_CODES = 10


@dataclass(frozen=True)
class Contents:
    """Every column as a tag and every analysis, because any of them may become the target."""

    table: Table
    text_columns: Sequence[str]
    lab: Sequence[LabResult]


@dataclass(frozen=True)
class Times:
    first: int
    last: int
    spacing: float | None
    longest_gap: int


@dataclass(frozen=True)
class TagSurvey:
    name: str
    count: int
    missing: int
    task: Task
    min: float | None
    median: float | None
    max: float | None
    trend: list[float]
    categories: int | None
    """How many different values it has, if it is a grade or mode."""
    dead: str | None
    """Why it is of no use to a model, as the rest of a sentence that starts with its name."""
    repeats: str | None
    """An earlier tag that holds the same signal."""


@dataclass(frozen=True)
class FirstRows:
    tags: tuple[str, ...]
    times: list[int] | None
    values: list[list[float]]


@dataclass(frozen=True)
class AnalysisSurvey:
    name: str | None
    point: str | None
    """Its sample point, if the file has several."""
    results: int
    within_readings: int
    without_result_time: int
    repeats: int
    withdrawn: int
    bounds: int
    task: Task
    fault_codes: list[FaultCode]


@dataclass(frozen=True)
class Survey:
    rows: int
    times: Times | None
    tags: list[TagSurvey]
    text_columns: Sequence[str]
    fault_codes: list[FaultCode]
    preview: FirstRows
    analyses: list[AnalysisSurvey]
    warnings: list[Notice]


def survey(contents: Contents, categories: Collection[str], warnings: list[Notice]) -> Survey:
    table = contents.table
    times = None if table.times is None or not len(table) else table.times // 1000
    dead = {found.tag: found.reason for found in dead_tags(table)}
    dead |= dict.fromkeys(contents.text_columns, "holds text, not numbers")
    originals = {found.tag: found.original for found in duplicates(table)}
    analyses = by_analysis(contents.lab)
    if complaint := other_period(contents.lab, table.times):
        warnings = [Notice(code="other_period", message=complaint, count=1), *warnings]
    several_points = len({point for _, point in analyses}) > 1
    return Survey(
        rows=len(table),
        times=None if times is None else _times(times),
        tags=[
            _tag(tag, values, tag in categories, dead.get(tag), originals.get(tag))
            for tag, values in zip(table.tags, table.values.T, strict=True)
        ],
        text_columns=contents.text_columns,
        fault_codes=fault_codes(table, skip=list(categories)),
        preview=FirstRows(
            tags=table.tags[:_PREVIEW_TAGS],
            times=None if times is None else times[:_PREVIEW_ROWS].tolist(),
            values=table.values[:_PREVIEW_ROWS, :_PREVIEW_TAGS].tolist(),
        ),
        analyses=[_analysis(lines, table, several_points) for lines in analyses.values()],
        warnings=warnings,
    )


def _times(times: Ints) -> Times:
    gaps = np.diff(times)
    return Times(
        first=int(times[0]),
        last=int(times[-1]),
        spacing=float(np.median(gaps)) if len(gaps) else None,
        longest_gap=int(gaps.max(initial=0)),
    )


def _tag(name: str, values: Floats, is_category: bool, dead: str | None, repeats: str | None) -> TagSurvey:
    good = values[np.isfinite(values)]
    measured = len(good) and not is_category
    low, median, high = np.percentile(good, [0, 50, 100]).tolist() if measured else (None, None, None)
    parts = np.array_split(good, min(len(good), _TREND_POINTS)) if measured else []
    return TagSurvey(
        name=name,
        count=len(good),
        missing=len(values) - len(good),
        task=_likely_task(good),
        min=low,
        median=median,
        max=high,
        trend=[float(part.mean()) for part in parts],
        categories=len(np.unique(good)) if is_category else None,
        dead=dead,
        repeats=repeats,
    )


def _likely_task(values: Floats) -> Task:
    """A few whole numbers that keep coming back are codes, not measurements."""
    whole = len(values) and (values == values.round()).all()
    return "classification" if whole and len(np.unique(values)) <= min(_MOST_CODES, len(values) / 2) else "regression"


def _analysis(lines: Sequence[LabResult], table: Table, several_points: bool) -> AnalysisSurvey:
    entries = judged_alone(lines, ModelConfig(task="regression"))
    standing = [sample.standing for sample in dict.fromkeys(entry.sample for entry in entries) if sample]
    given = [result for result in standing if result.value is not None]
    measured = [result for result in given if result.qualifier not in ("<", ">")]
    numbers = np.array([result.value for result in measured if not isinstance(result.value, str | bool)], np.float64)
    task: Task = "classification" if 2 * len(numbers) < len(measured) else _likely_task(numbers)

    def covered(result: LabResult) -> bool:
        if result.row is not None:
            return result.row < len(table)
        if table.times is None or result.sampled_at is None or not len(table):
            return False
        return bool(table.times[0] <= result.sampled_at <= table.times[-1])

    return AnalysisSurvey(
        name=lines[0].analysis,
        point=lines[0].sample_point if several_points else None,
        results=len(measured),
        within_readings=sum(map(covered, measured)),
        without_result_time=sum(result.result_at is None for result in measured),
        repeats=len(lines) - len(standing),
        withdrawn=len(standing) - len(given),
        bounds=len(given) - len(measured),
        task=task,
        fault_codes=lab_fault_codes(lines[0].analysis or "the results", numbers) if task == "regression" else [],
    )
