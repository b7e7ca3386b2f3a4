"""`trimtab apply` and `trimtab dump`: a unit's feeds and models in one file."""

import getpass
import json
import math
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from trimtab.base.errors import ConfigError
from trimtab_service.cli.control import Reason
from trimtab_service.cli.options import DEFAULT_URL, Url, read_settings

_TO_DO = {"create": "Create", "change": "Change"}
_DONE = {"create": "Created", "change": "Changed"}


def apply(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="The feeds and models, in TOML or JSON.")],
    check: Annotated[bool, typer.Option("--check", help="Print what would change, and change nothing.")] = False,
    reason: Reason = "",
    url: Url = DEFAULT_URL,
) -> None:
    """Make the service match a file of feeds and models, wholly or not at all. It never deletes."""
    from trimtab_service.client import Client

    if not (check or reason.strip()):
        raise ConfigError("Say why with --reason, for the audit log. To see only what would change, give --check.")
    if not (unit := read_settings(file)):
        raise ConfigError(f"{file.name} is empty. `trimtab dump` writes such a file from a running service.")
    with Client(url, patience=0) as client:
        applied = client.apply(unit, reason, getpass.getuser(), dry_run=check)
    for step in (step for step in applied["steps"] if step["action"] != "none"):
        typer.echo(f"{(_TO_DO if check else _DONE)[step['action']]} the {step['kind']} {step['name']}")
        for line in (*(change["text"] for change in step["settings"]), *step["effects"]):
            typer.echo(f"  {line}")
    for kind in ("feeds", "models"):
        if others := applied[f"other_{kind}"]:
            typer.echo(f"These {kind} are not in the file, and stay as they are: {', '.join(others)}.")
    typer.echo(_summary(Counter(step["action"] for step in applied["steps"]), check))


def _summary(actions: Counter[str], check: bool) -> str:
    create, change, same = actions["create"], actions["change"], actions["none"]
    if not (create or change):
        return "The service matches the file. Nothing changed."
    if check:
        return f"{create} to create, {change} to change, {same} unchanged. Nothing was done; to do it, give --reason."
    return f"{create} created, {change} changed, {same} unchanged."


def dump(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="The file to write: TOML, or by its name JSON.")],
    feed: Annotated[str | None, typer.Option(help="Only this feed and its models.")] = None,
    url: Url = DEFAULT_URL,
) -> None:
    """Write the settings of a running service's feeds and models to a file that `trimtab apply` takes."""
    import tomli_w

    from trimtab_service.client import Client

    if file.suffix.lower() not in (".toml", ".json"):
        raise ConfigError(f"{file.name}: give the file a name that ends in .toml or .json.")
    with Client(url, patience=0) as client:
        unit = client.settings(feed)
    is_json = file.suffix.lower() == ".json"
    text = json.dumps(unit, indent=2, ensure_ascii=False) + "\n" if is_json else tomli_w.dumps(_without_nulls(unit))
    file.write_text(text, "utf-8")
    typer.echo(f"Wrote {file}. Feeds: {len(unit['feeds'])}. Models: {len(unit['models'])}.")


def _without_nulls(value: Any, open_side: float = math.inf) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_without_nulls(part, math.inf if place else -math.inf) for place, part in enumerate(value)]
    return open_side if value is None else value
