"""A period's report as one page to print. It has no script, and needs nothing else."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from statistics import median_low
from zoneinfo import ZoneInfo, available_timezones

from trimtab_service.core.log.spans import Span
from trimtab_service.core.queries.period import Period, period
from trimtab_service.core.queries.validation import validation
from trimtab_service.core.service import Service
from trimtab_service.reports.columns import Columns
from trimtab_service.reports.live import live_series
from trimtab_service.reports.rendering import render
from trimtab_service.reports.series import Series
from trimtab_service.reports.sketch import Point, Sketch, sketch
from trimtab_service.reports.wording import BASELINE_NAMES, compare
from trimtab_service.storage.records import Entry

REPORT_HEADERS = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:"}
_OUTAGE_STEPS = 5
"""No line is drawn across more than this many of its usual steps, as on the dashboard."""
_MOST_BIAS_POINTS = 1000


@dataclass(frozen=True, kw_only=True)
class BiasMoves:
    first: float
    last: float
    largest: float
    largest_at: int
    refits: int
    sketch: Sketch | None


def period_page(service: Service, name: str, span: Span, zone: str | None = None) -> str:
    facts = period(service, name, span)
    zone = zone if zone in available_timezones() else facts.model.settings.input.timezone or "UTC"
    steps = [step for step in facts.steps if step.kind in ("first_fit", "adaptation")]

    def time(micros: int) -> str:
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=micros)
        return moment.astimezone(ZoneInfo(zone)).strftime("%Y-%m-%d %H:%M")

    return render(
        "period.html",
        period=facts,
        config=facts.model.settings,
        zone=zone,
        time=time,
        place=time if facts.model.stats.timestamped else "row {:,}".format,
        trend=_trend(facts, live_series(service, name, span)) if facts.model.regression else None,
        verdict=compare(facts.scores).sentence,
        validation=validation(service, name, span),
        baseline_names=BASELINE_NAMES,
        adaptations=len(steps),
        bias=_bias_moves(facts, steps),
    )


def _trend(facts: Period, series: Series) -> Sketch | None:
    def points(columns: Columns, key: str) -> list[Point]:
        unit, middle = 1000 if series["timestamped"] else 1, columns["width"] // 2
        return [((time + middle) * unit, value) for time, value in zip(columns["time"], columns[key], strict=True)]

    line, labels = points(series["predictions"], "mean"), series["labels"]
    steps = [after - before for (before, _), (after, _) in pairwise(line)]
    longest = _OUTAGE_STEPS * median_low(steps or [0])
    breaks: list[Point] = [(place + 1, None) for (place, _), step in zip(line, steps, strict=False) if step > longest]
    dots = [point for key in (("min", "max") if labels["width"] else ("value",)) for point in points(labels, key)]
    return sketch(sorted(line + breaks, key=lambda point: point[0]), dots, (facts.low, facts.high), 150)


def _bias_moves(facts: Period, steps: list[Entry]) -> BiasMoves | None:
    biases: list[tuple[int, float]] = [(step.place, step.data["bias"]) for step in steps if "bias" in step.data]
    if len(biases) < 2:
        return None
    at, largest = max(((now[0], now[1] - then[1]) for then, now in pairwise(biases)), key=lambda move: abs(move[1]))
    return BiasMoves(
        first=biases[0][1],
        last=biases[-1][1],
        largest=largest,
        largest_at=at,
        refits=sum(then.data.get("gains") != now.data.get("gains") for then, now in pairwise(steps)),
        sketch=sketch(biases[:: 1 + len(biases) // _MOST_BIAS_POINTS], [], (facts.low, facts.high), 90),
    )
