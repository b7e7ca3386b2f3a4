"""`trimtab fewer-samples`: what it would cost to take fewer lab samples, from files or for a live model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import orjson
import typer
from rich.console import Console
from rich.table import Table

from trimtab.base.errors import InputError
from trimtab_service.cli import options
from trimtab_service.cli.options import ConfigFile, LabFile, Settings, Url
from trimtab_service.ingest.memory import LayoutMemory


def fewer_samples(
    file: Annotated[Path | None, typer.Argument(exists=True, dir_okay=False, help="A historian export.")] = None,
    lab: LabFile = None,
    config_file: ConfigFile = None,
    settings: Settings = None,
    model: Annotated[str | None, typer.Option(help="Study this live model's history instead of a file.")] = None,
    url: Url = options.DEFAULT_URL,
    label_delay: Annotated[int | None, typer.Option(min=0, help="Reveal each label this many rows late.")] = None,
    risk: Annotated[float, typer.Option(help="The share of the product that may lie beyond a limit.")] = 0.05,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Backtest with one lab sample in 2, 3 and 5, and score each on all of them."""
    study: Mapping[str, Any]
    if file is not None and model is None:
        from trimtab.evaluation.sampling import fewer_samples as run
        from trimtab_service.reports.sampling_words import described

        config, memory = options.load_config(config_file, settings), LayoutMemory()
        options.warn_if_swapped(file, lab, config)
        readings, results = options.read_file(file, config, memory), options.read_lab_file(lab, config, memory)
        with options.progress_bar(f"Backtesting {file.name}") as bar:
            study = described(run(config, readings, lab=results, label_delay=label_delay or 0, risk=risk, progress=bar))
    elif model is not None and not (file or lab or config_file or settings):
        from trimtab_service.client import Client

        with Client(url, patience=0) as client:
            study = client.fewer_samples(model, risk=risk, label_delay=label_delay)
    else:
        raise InputError("Give either a historian's export with its settings, or --model for a live model.")
    options.print_warnings(study["warnings"])
    if as_json:
        typer.echo(orjson.dumps(study))
    else:
        _print_study(study)


def _print_study(study: Mapping[str, Any]) -> None:
    regression, plans = study["task"] == "regression", study["plans"]
    spelling, units = ".3g" if regression else ".1%", f" in {study['units']}" if study["units"] else ""

    def ranged(figure: Mapping[str, float], key: str = "value") -> str:
        return f"{figure[key]:{spelling}} ({figure['low']:{spelling}} to {figure['high']:{spelling}})"

    def show(title: str, headings: list[str], lines: list[list[str]]) -> None:
        table = Table("Kept", *headings, box=None, pad_edge=False)
        for plan, line in zip(plans, lines, strict=True):
            table.add_row("all" if plan["every"] == 1 else f"1 in {plan['every']}", *line)
        typer.echo(f"\n{title}, with 95% intervals:")
        Console(highlight=False).print(table)

    typer.echo(study["method"])
    errors = [
        [
            ranged(plan["error"]),
            ranged(plan["extra_error"]) if plan["every"] > 1 else "",
            f"{plan['lab_alone']:{spelling}}",
        ]
        for plan in plans
    ]
    title = f"Mean absolute error{units}" if regression else "Share of wrong classes"
    show(title, ["Model", "More than with all", "Lab alone"], errors)
    for margins in zip(*(plan["margins"] for plan in plans), strict=True):
        title = f"Margin{units} to the {margins[0]['side']} limit at a risk of {100 * study['risk']:g}%"
        lines = [[f"{one['model']:.3g}", f"{one['lab_alone']:.3g}", ranged(one, "nearer")] for one in margins]
        show(title, ["Model", "Lab alone", "Nearer than the lab alone today"], lines)
    typer.echo("\n".join(["", *study["conclusions"]]))
