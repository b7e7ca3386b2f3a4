"""A model's score beside the baselines', for a terminal."""

from collections.abc import Mapping
from datetime import timedelta
from statistics import median_low
from typing import TYPE_CHECKING, Any

import typer

from trimtab_service.reports.wording import BASELINE_NAMES, compare

if TYPE_CHECKING:
    from trimtab.evaluation.backtest_result import Backtest

_WARNINGS_SHOWN = 10


def print_scores(scores: Mapping[str, Any], scored: int, units: str) -> None:
    if not scored:
        typer.echo("Nothing was scored: the model needs labels to learn from, and more of them to be scored on.")
        return
    regression = "mae" in scores
    title = f"Mean absolute error{f' in {units}' if units else ''}" if regression else "Accuracy"
    figures = {"Trimtab": scores["mae" if regression else "accuracy"]}
    figures |= {BASELINE_NAMES[name]: value for name, value in scores["baselines"].items() if value is not None}
    typer.echo(f"{title}, over {scored:,} labels:")
    for name, value in figures.items():
        typer.echo(f"  {name:<32}{value:{'.4g' if regression else '.1%'}}")
    if scores.get("coverage") is not None:
        typer.echo(f"The intervals covered {scores['coverage']:.1%} of the labels.")
    for name, recall in scores.get("recall", {}).items():
        typer.echo(f"Class {name}: caught {recall:.1%} of {sum(scores['confusion'][name].values()):,}.")
    typer.echo(compare(scores, units).sentence)


def print_trust(result: "Backtest") -> None:
    """The dead time, the off-spec risk, and when the model would have doubted itself or called for a person."""
    from trimtab_service.times import iso_time

    summary, times = result.summary(), result.times
    if summary["doubtful_share"] is None:
        return
    if rows := result.dead_time_rows:
        spacing = 0 if times is None else median_low((times[1:] - times[:-1]).tolist())
        typer.echo(
            f"Dead time found: {rows:,} rows{f' ({timedelta(microseconds=rows * spacing)})' if spacing else ''}."
        )
    if (risk := summary.get("off_spec")) and risk["scored"]:
        typer.echo(
            f"Off spec: {risk['share']:.1%} of the labels. The risk's Brier score is {risk['brier']:.3f}, "
            f"and the last lab result's {risk['brier_last_label']:.3f}; lower is better."
        )
        for band in risk["calibration"]:
            between = f"{band['from']:.0%} to {band['to']:.0%}"
            typer.echo(f"  Risk of {between:<12}{band['observed']:>5.0%} of {band['labels']:,} were off spec")
    doubtful, warned = f"{summary['doubtful_share']:.1%} ({result.doubtful.sum():,})", summary["warned_share"]
    typer.echo(f"Of the rows with a value, {doubtful} were doubtful and {warned:.1%} were under a warning.")
    if result.labels_refused:
        typer.echo(f"Labels not learned because of a fault: {result.labels_refused:,}.")

    def place(row: int) -> str:
        return f"row {row:,}" if times is None else iso_time(times.item(min(row, len(times) - 1)))

    spans = result.warned_spans
    for span in spans[:_WARNINGS_SHOWN]:
        end = "the end" if span.stop is None else place(span.stop)
        typer.echo(f"  {place(span.first)} to {end}: {span.finding.problem}")
    if len(spans) > _WARNINGS_SHOWN:
        typer.echo(f"  and {len(spans) - _WARNINGS_SHOWN:,} more; --json lists them all.")
