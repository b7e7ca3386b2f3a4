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
    predictions: Annotated[Path | None, typer.Option(dir_okay=False, help="Write a CSV line for every row.")] = None,
    label_first: options.LabelFirst = None,
    label_every: options.LabelEvery = None,
    label_delay: options.LabelDelay = 0,
    label_batch: options.LabelBatch = None,
) -> None:
    """Predict a file as the service would have, and score it beside the plant's baselines."""
    from trimtab.evaluation.backtest import backtest as run
    from trimtab_service.export.backtest_rows import write_rows
    from trimtab_service.reports.backtest_words import account_in_words, what_was_taken

    used = [path.resolve() for path in (file, lab, config_file) if path is not None]
    for option, path in (("--report", report), ("--predictions", predictions)):
        if path is None:
            continue
        if not path.parent.is_dir():
            raise typer.BadParameter(f"the folder {path.parent} does not exist", param_hint=option)
        if path.resolve() in used:
            raise typer.BadParameter(f"it would overwrite {path.name}, which this command uses", param_hint=option)
        used.append(path.resolve())
    config = options.load_config(config_file, settings)
    options.warn_if_swapped(file, lab, config)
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
        typer.echo(what_was_taken(summary["rows"], result.taken))
        print_scores(summary, summary["rows_scored"], config.units)
        typer.echo("\n  ".join(account_in_words(result.account)))
        print_trust(result)
    if predictions is not None:
        with predictions.open("w", encoding="utf-8", newline="") as written:
            write_rows(result, written)
        options.messages.print(f"Wrote {predictions}", markup=False)
    if report is not None:
        from trimtab_service.reports.backtest import backtest_series
        from trimtab_service.reports.backtest_page import backtest_page

        report.write_text(backtest_page(backtest_series(result), file.name), "utf-8")
        options.messages.print(f"Wrote {report}", markup=False)
