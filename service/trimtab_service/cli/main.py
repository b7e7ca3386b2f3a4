"""The `trimtab` command. Each command imports its heavy parts itself, so that `--help` is quick."""

import atexit
import gc
import os
import sys

# The matrices are small: more BLAS threads only take cores from predictions. This must come before numpy.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from collections.abc import Callable, Sequence

import typer
from rich.markup import escape

from trimtab.base.errors import TrimtabError
from trimtab_service.cli import (
    backtest,
    backup,
    control,
    deleting,
    demo,
    design,
    feeds,
    keys,
    questions,
    replay,
    serve,
    transfer,
    unit,
)
from trimtab_service.cli.compare import compare
from trimtab_service.cli.connect import connect, demo_opcua
from trimtab_service.cli.fewer_samples import fewer_samples
from trimtab_service.cli.notify import notify_test
from trimtab_service.cli.options import messages
from trimtab_service.cli.read import read
from trimtab_service.cli.upgrade import upgrade

# Collections would search the libraries' objects again and again during the imports, and once more at exit.
gc.set_threshold(10_000, 10, 100)
atexit.register(gc.freeze)

app = typer.Typer(
    help="Keeps soft sensors and quality classifiers accurate while the plant drifts.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


_PANELS: dict[str, Sequence[Callable[..., None]]] = {
    "Run": (demo.demo, demo_opcua, serve.serve, serve.worker, connect, notify_test),
    "Work with files": (read, design.rank, design.equation, backtest.backtest, compare, fewer_samples, replay.replay),
    "Ask a live model": questions.COMMANDS,
    "Warnings": control.WARNING_COMMANDS,
    "Change control": (unit.apply, unit.dump, *control.COMMANDS),
    "Look after the data": (
        backup.backup,
        backup.restore,
        upgrade,
        deleting.delete,
        deleting.deleted,
        deleting.undelete,
        transfer.report,
    ),
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
app.command("export", rich_help_panel="Look after the data")(transfer.export_model)
app.command("import", rich_help_panel="Look after the data")(transfer.import_model)
app.add_typer(control.challengers, name="challengers", rich_help_panel="Change control")
app.add_typer(feeds.app, name="feeds", rich_help_panel="Look after the data")
app.add_typer(keys.app, name="keys", rich_help_panel="Look after the data")


def main() -> None:
    try:
        app()
    except (TrimtabError, OSError) as error:
        messages.print(f"[red]Error:[/] {escape(str(error))}")
        sys.exit(1)
