"""What the people around a model ask of it, from the command line."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import orjson
import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from trimtab_service.cli.control import Model
from trimtab_service.cli.design import AsJson
from trimtab_service.cli.options import DEFAULT_URL, Url

Bound = Annotated[str | None, typer.Option(help="An ISO time, or a row number for a model without times. Included.")]
_VERDICTS = {"pass": "passes", "fail": "fails", "too_few": "has too few lab results"}


def board(url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """Show each model's latest value, and whether it can be trusted."""
    from trimtab_service.client import Client

    with Client(url, patience=0) as client:
        feeds = client.board()
    if as_json:
        typer.echo(orjson.dumps({"feeds": feeds}))
        return
    table = Table("Feed", "Model", "Value", "Interval", "Status", "Off spec", "Time", "Warnings", box=None)
    for feed in feeds:
        for model in feed["models"]:
            table.add_row(*map(Text, (feed["name"] or "", model["name"], *_cells(model))))
    Console().print(table)


def _cells(model: Mapping[str, Any]) -> list[str]:
    latest = model["latest"] or {}
    value, risk = latest.get("value"), latest.get("off_spec")
    warnings = [
        item["key"] + (" (shelved)" if "shelved" in item else " (in hand)" if "acknowledged" in item else "")
        for item in model["attention"]
        if item["severity"] != "notice"
    ]
    return [
        "" if value is None else f"{value:.5g} {model['units']}" if model["task"] == "regression" else str(value),
        "" if latest.get("lower") is None else f"{latest['lower']:.5g} to {latest['upper']:.5g}",
        "stale" if model["stale"] else latest.get("status", "no readings"),
        "" if risk is None else f"{risk:.0%}",
        latest.get("timestamp") or "",
        ", ".join(warnings),
    ]


def validate(
    model: Model,
    start: Bound = None,
    end: Bound = None,
    pairs: Annotated[Path | None, typer.Option(dir_okay=False, help="Write the pairs to this CSV file.")] = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Say whether the predictions of a period agreed with the lab, and why."""
    from trimtab_service.client import Client

    with Client(url, patience=0) as client:
        found = client.validation(model, start=start, end=end)
        if pairs:
            pairs.write_text(client.request("GET", model, "/validation", format="csv", start=start, end=end), "utf-8")
    if as_json:
        typer.echo(orjson.dumps(found))
        return
    typer.echo(f"{model} {_VERDICTS[found['verdict']]}, on {found['count']:,} pairs of lab result and prediction.")
    for reason in found["reasons"]:
        typer.echo(f"- {reason}")


COMMANDS = (board, validate)
