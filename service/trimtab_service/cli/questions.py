"""What the people around a model ask of it, from the command line."""

from collections.abc import Mapping, Sequence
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
_SHOWN_STEPS = 12
_VERDICTS = {"pass": "passes", "fail": "fails", "too_few": "has no verdict yet"}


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
        _interval(latest),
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


def why(
    model: Model,
    start: Annotated[str, typer.Option(help="An ISO time, or a row number for a model without times.")],
    end: Bound = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Split a move of the prediction among the tags and the model's own learning."""
    from trimtab_service.client import Client

    with Client(url, patience=0) as client:
        found = client.explanation(model, start=start, end=end)
    parts = [(part["tag"], part["change"]) for part in found["tags"] if part["change"]] + [
        ("(learning)", found["model"])
    ]
    if not as_json:
        typer.echo(
            "From {} to {}:".format(
                *(found[end]["timestamp"] or f"row {found[end]['row']}" for end in ("start", "end"))
            )
        )
    _show(found, as_json, ("Part", "Change"), [(name, f"{change:+.4g}") for name, change in parts])


def forecast(model: Model, url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """Show the quality over the dead time to come."""
    from trimtab_service.client import Client

    with Client(url, patience=0) as client:
        found = client.forecast(model)
    steps = found["steps"][:: -(len(found["steps"]) // _SHOWN_STEPS + 1)][::-1]
    lines = [(_when(step), f"{step['value']:.5g}", _interval(step)) for step in steps]
    _show(found, as_json, ("Time", "Value", "Interval"), lines)
    if (crossing := found["crossing"]) and not as_json:
        typer.echo(f"It is likely to be beyond the {crossing['side']} limit from {_when(crossing)}.")


def what_if(
    model: Model,
    moves: Annotated[list[str] | None, typer.Argument(help="Each as TAG=CHANGE, such as TI104=-0.5.")] = None,
    reach: Annotated[float | None, typer.Option(help="A value to reach, by moving the tag in --by.")] = None,
    by: Annotated[str | None, typer.Option(help="The tag to move.")] = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Say what the model would predict once the process had settled after some moves."""
    from trimtab_service.client import Client

    if (reach is None) != (by is None):
        raise typer.BadParameter("--reach and --by go together.")
    try:
        changes = {tag: float(change) for tag, _, change in (move.rpartition("=") for move in moves or ())}
    except ValueError:
        raise typer.BadParameter("Write each move as TAG=CHANGE, such as TI104=-0.5.") from None
    with Client(url, patience=0) as client:
        found = client.what_if(model, changes, reach=reach, by=by)
    value = found["value"] if found["probabilities"] else f"{found['value']:.5g}"
    moved = ", ".join(f"{tag} {change:+.4g}" for tag, change in found["changes"].items())
    line = moved, f"{found['change']:+.4g}", str(value), _interval(found)
    _show(found, as_json, ("Moves", "Effect", "Value", "Interval"), [line])


def _when(step: Mapping[str, Any]) -> str:
    return str(step["timestamp"] or f"{step['rows_ahead']} rows ahead")


def _interval(item: Mapping[str, Any]) -> str:
    return "" if item.get("lower") is None else f"{item['lower']:.5g} to {item['upper']:.5g}"


def _show(found: Mapping[str, Any], as_json: bool, titles: Sequence[str], lines: Sequence[Sequence[str]]) -> None:
    if as_json:
        typer.echo(orjson.dumps(found))
        return
    table = Table(*titles, box=None)
    for line in lines:
        table.add_row(*map(Text, line))
    if lines:
        Console().print(table)
    status = found.get("status", "ok")
    typer.echo(found["message"] if status == "ok" else f"Do not act on this: it is {status}. {found['message']}")


COMMANDS = (board, validate, why, forecast, what_if)
