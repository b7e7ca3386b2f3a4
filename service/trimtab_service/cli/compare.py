"""`trimtab compare`: strategies side by side, with rank tests."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from trimtab.base.errors import InputError
from trimtab_service.cli import options
from trimtab_service.cli.options import ConfigFile, Settings
from trimtab_service.ingest.memory import LayoutMemory
from trimtab_service.reports.comparison_page import PLOT_TEMPLATES, comparison_plot
from trimtab_service.reports.comparison_words import Sheet, conclusions, sheets


def compare(
    files: Annotated[list[Path], typer.Argument(exists=True, dir_okay=False, help="Historian exports with labels.")],
    lab: options.LabFile = None,
    config_file: ConfigFile = None,
    settings: Settings = None,
    strategies: Annotated[
        list[str] | None,
        typer.Option("--strategy", help="One to compare, such as auto, custom, xvselect+rc or paired:PAM2. Repeat it."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object instead of tables.")] = False,
    plot: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Write the critical-difference plot to this .html or .svg file.")
    ] = None,
    label_first: options.LabelFirst = None,
    label_every: options.LabelEvery = None,
    label_delay: options.LabelDelay = 0,
    label_batch: options.LabelBatch = None,
) -> None:
    """Backtest several strategies on the same files, and test whether they really differ."""
    from trimtab.evaluation import compare as evaluation

    if plot is not None and plot.suffix.lower() not in PLOT_TEMPLATES:
        raise InputError(f"--plot takes a name that ends in {' or '.join(PLOT_TEMPLATES)}, not {plot.name}.")
    if plot is not None and not plot.parent.is_dir():
        raise InputError(f"--plot: the folder {plot.parent} does not exist.")
    config = options.load_config(config_file, settings, _implied_task(options.load_settings(config_file, settings)))
    options.warn_if_swapped(files[0], lab, config)
    memory = LayoutMemory()
    data = {
        name: options.read_file(path, config, memory if lab else LayoutMemory()) for name, path in _named(files).items()
    }
    results = options.read_lab_file(lab, config, memory)
    with options.progress_bar("Comparing") as progress:
        summary = evaluation.compare(
            config,
            data,
            strategies or (),
            progress,
            lab=results,
            label_first=label_first,
            label_every=label_every,
            label_delay=label_delay,
            label_batch=label_batch,
        ).summary()

    for file in summary["files"].values():
        options.print_warnings(file["warnings"])
    if as_json:
        typer.echo(json.dumps(summary | {"conclusions": conclusions(summary)}, indent=2))
    else:
        console = Console(highlight=False, markup=False)
        for sheet in sheets(summary):
            console.print(Text(sheet.title, "bold"), _table(sheet))
        console.print("\n\n".join(conclusions(summary)))
    if plot is not None:
        plot.write_text(comparison_plot(summary, plot.suffix.lower()), "utf-8")
        options.messages.print(f"Wrote {plot}", markup=False)


def _implied_task(given: Mapping[str, Any]) -> dict[str, str]:
    """A named algorithm does only one task."""
    from trimtab.algorithms.registry import algorithm_class

    name = given.get("algorithm", "auto")
    return {"task": algorithm_class(name).task} if isinstance(name, str) and name != "auto" else {}


def _named(files: Sequence[Path]) -> dict[str, Path]:
    """Each file once, under its own name unless another has the same."""
    paths = list({path.resolve(): path for path in files}.values())
    names = [path.name for path in paths]
    return {path.name if names.count(path.name) == 1 else str(path): path for path in paths}


def _table(sheet: Sheet) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    for at, heading in enumerate(sheet.header):
        table.add_column(heading, justify="right" if at == 1 else "left", overflow="fold")
    for at, row in enumerate(sheet.rows):
        table.add_row(*map(Text, row), style="bold green" if at == sheet.best else None)
    return table
