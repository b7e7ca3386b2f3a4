"""`trimtab backtest`: how a model would have done on a file, beside what the plant would do without it."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import orjson
import typer

from trimtab.base.errors import Warnings
from trimtab_service.cli import options
from trimtab_service.cli.options import ConfigFile, DataFile, LabFile, Settings
from trimtab_service.cli.scores import print_scores, print_trust
from trimtab_service.ingest.memory import LayoutMemory


def backtest(
    file: DataFile,
    lab: LabFile = None,
    config_file: ConfigFile = None,
    settings: Settings = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as one JSON object.")] = False,
    report: Annotated[Path | None, typer.Option(dir_okay=False, help="Write a self-contained HTML page.")] = None,
    label_first: options.LabelFirst = None,
    label_every: options.LabelEvery = None,
    label_delay: options.LabelDelay = 0,
    label_batch: options.LabelBatch = None,
) -> None:
    """Predict a file as the service would have, and score it beside the plant's baselines."""
    from trimtab.evaluation.backtest import backtest as run

    if report is not None and not report.parent.is_dir():
        raise typer.BadParameter(f"the folder {report.parent} does not exist", param_hint="--report")
    config = options.load_config(config_file, settings)
    of_reading = Warnings()
    memory = LayoutMemory()
    readings, results = (
        options.read_file(file, config, memory, of_reading),
        options.read_lab_file(lab, config, memory, of_reading),
    )
    with options.progress_bar(f"Backtesting {file.name}") as progress:
        result = run(
            config,
            readings,
            lab=results,
            label_first=label_first,
            label_every=label_every,
            label_delay=label_delay,
            label_batch=label_batch,
            progress=progress,
        )
    options.print_warnings(result.warnings)
    result = replace(result, warnings=[*of_reading.as_list(), *result.warnings])
    summary = result.summary()
    if as_json:
        typer.echo(orjson.dumps(summary))
    else:
        print_scores(summary, summary["rows_scored"], config.units)
        print_trust(result)
    if report is not None:
        from trimtab_service.reports.backtest import backtest_series
        from trimtab_service.reports.backtest_page import backtest_page

        report.write_text(backtest_page(backtest_series(result), file.name), "utf-8")
        options.messages.print(f"Wrote {report}", markup=False)
