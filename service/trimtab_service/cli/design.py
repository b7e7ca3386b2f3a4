"""`trimtab rank` and `trimtab equation`: design a model from a file."""

from typing import TYPE_CHECKING, Annotated

import orjson
import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from trimtab.base.errors import Warnings
from trimtab_service.cli import options
from trimtab_service.cli.options import ConfigFile, DataFile, LabFile, Settings
from trimtab_service.ingest.memory import LayoutMemory

if TYPE_CHECKING:
    from trimtab.design.ranking import Ranking
    from trimtab.engine.equation import Equation

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
_SHOWN = 20


def rank(
    file: DataFile,
    lab: LabFile = None,
    config_file: ConfigFile = None,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Rank a file's tags by what they add, and point out dead tags, duplicates and fault codes."""
    from trimtab.design.ranking import rank_tags

    config = options.load_config(config_file, settings).model_copy(update={"features": None})
    options.warn_if_swapped(file, lab, config)
    memory = LayoutMemory()
    ranking = rank_tags(config, options.read_file(file, config, memory), lab=options.read_lab_file(lab, config, memory))
    if as_json:
        typer.echo(orjson.dumps(ranking))
    else:
        _print_ranking(ranking)


def _print_ranking(ranking: "Ranking") -> None:
    lines = []
    if ranking.reason:
        lines.append(ranking.reason)
    else:
        table = Table("Tag", "Adds", "Alone", box=None)
        for one in ranking.tags[:_SHOWN]:
            table.add_row(Text(one.tag), f"{one.adds:.1%}" if one.adds else "-", f"{one.alone:.1%}")
        Console().print(table)
        lines.append(f"\nThese are shares of the error without any tag, on {ranking.labels:,} labels held out in turn.")
    if len(ranking.tags) > _SHOWN:
        lines.append(f"--json also lists the other {len(ranking.tags) - _SHOWN} tags.")
    if ranking.delay_rows:
        lines.append(f"The readings do best about {ranking.delay_rows} rows earlier. Add that to labels.dead_time.")
    lines += [f"{dead.tag} {dead.reason}. Leave it out of features." for dead in ranking.dead]
    lines += [f"{twin.tag} duplicates {twin.original}. Keep one of them." for twin in ranking.duplicates]
    lines += [f"{tag} copies the target. Leave it out of features." for tag in ranking.copies_of_target]
    lines += [
        f"{code.tag} reads {code.value:g} in {code.rows:,} rows. If that is a fault code, add it to input.missing."
        for code in ranking.fault_codes
    ]
    typer.echo("\n".join(lines))


def equation(
    file: DataFile,
    lab: LabFile = None,
    config_file: ConfigFile = None,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Learn from a file as the service would, and print the model's gains and formula."""
    from trimtab.evaluation.backtest import backtest
    from trimtab_service.ingest.batches import read_batch

    config = options.load_config(config_file, settings)
    options.warn_if_swapped(file, lab, config)
    warnings = Warnings()
    memory = LayoutMemory()
    upload = read_batch(file.read_bytes(), config, warnings, memory=memory)
    options.print_warnings(warnings.as_list())
    results = options.read_lab_file(lab, config, memory)
    with options.progress_bar(f"Learning from {file.name}") as progress:
        result = backtest(config, upload.readings, lab=results, progress=progress)
    options.print_warnings(result.warnings)
    found = result.equation(upload.category_names)
    if as_json:
        typer.echo(orjson.dumps(found))
    else:
        _print_equation(found)


def _print_equation(found: "Equation") -> None:
    logs = found.coefficients if found.transform == "log" else None
    table = Table("Input", "Gain near the last row" if found.local else "Gain", box=None)
    if logs:
        table.add_column("Gain of the logarithm")
    for name, gain in found.gains.items():
        table.add_row(Text(name), f"{gain:.4g}", *([f"{logs[name]:.4g}"] if logs else []))
    Console().print(table)
    lines = [f"\nDead time: {found.dead_time}" + (f" and {found.dead_time_rows} rows" if found.dead_time_rows else "")]
    lines += [f"Offset of {', '.join(one.grade.values())}: {one.offset:.4g}" for one in found.offsets]
    if found.formula is None:
        lines.append("Only algorithm=steady has a formula.")
    else:
        lines += [
            f"Intercept: {found.intercept:.6g}\nBias: {found.bias:.4g}\nFormula: {found.formula}",
            f"Spreadsheet, with {', '.join(found.columns or ())} from column A on: {found.spreadsheet}",
        ]
    if found.ramping:
        lines.append(f"A ramp is running. In the last row it added {found.ramping:.4g} to the formula's sum.")
    typer.echo("\n".join(lines))
