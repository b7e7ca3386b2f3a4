"""Change control from the command line. It goes through the running service, so it is audited like the page's."""

import getpass
from collections.abc import Mapping
from typing import Annotated, Any

import typer

from trimtab_service.cli.options import DEFAULT_URL, ConfigFile, Settings, Url, load_settings
from trimtab_service.cli.scores import print_scores

Model = Annotated[str, typer.Argument(help="The model's name.")]
Reason = Annotated[str, typer.Option(help="Why, for the audit log.")]
Version = Annotated[int | None, typer.Option(min=1)]
LabelIds = Annotated[list[int], typer.Argument(help="One or more labels' ids, as `trimtab status` lists them.")]
DeletedId = Annotated[
    int | None, typer.Option("--id", min=1, help="Which of the deleted ones with this name; see `trimtab deleted`.")
]
Challenger = Annotated[str, typer.Argument(help="The challenger's name.")]
WarningKey = Annotated[str, typer.Argument(help="The warning's key, as `trimtab warnings` lists it.")]
ShelfTime = Annotated[str, typer.Option("--for", help="How long, such as 8h; up to 30d.")]
Bound = Annotated[str, typer.Option(help="An ISO time, or a row number for a model without times. Included.")]

challengers = typer.Typer(help="Run other settings in shadow, compare them, and promote one.", no_args_is_help=True)


def _request(
    url: str, method: str, model: str, route: str, body: Mapping[str, Any] | None = None, **query: Any
) -> dict[str, Any]:
    from trimtab_service.client import Client

    with Client(url, patience=0) as client:
        return client.request(method, model, route, body, **query)


def _headline(state: Mapping[str, Any]) -> None:
    typer.echo(f"{state['name']} serves version {state['version']}; mode: {state['mode'].replace('_', ' ')}.")


def _change(url: str, model: str, route: str, reason: str, **details: Any) -> None:
    state = _request(url, "POST", model, route, {"reason": reason, "who": getpass.getuser(), **details})
    typer.echo(state["message"])
    for change in state["plan"]["settings"]:
        typer.echo(f"  {change['text']}")
    _headline(state)


def _print_item(item: Mapping[str, Any]) -> None:
    typer.echo(f"{item['severity'].capitalize()}: {item['message']} {item['action']}")
    if item["severity"] != "notice":
        typer.echo(f"  Key: {item['key']}")
    if seen := item.get("acknowledged"):
        typer.echo(f"  Acknowledged by {seen['who']} at {seen['when'][:19]}Z.")
    if shelf := item.get("shelved"):
        typer.echo(f"  Shelved until {shelf['until'][:19]}Z by {shelf['who']}: {shelf['reason']}")


def status(
    model: Model,
    wait: Annotated[
        int, typer.Option(min=0, max=60, help="First wait up to so many seconds for it to finish learning.")
    ] = 0,
    url: Url = DEFAULT_URL,
) -> None:
    """Show how a model is doing, and what waits for a decision."""
    state = _request(url, "GET", model, "", wait=wait or None)
    _headline(state)
    if progress := state["progress"]:
        typer.echo(f"Learning from its history: {progress['done'] / max(progress['total'], 1):.0%} done.")
    for item in state["attention"]:
        _print_item(item)
    for change in state.get("waiting_settings", ()):
        typer.echo(f"Not served yet: {change['text']}")
    for message in state["information"]:
        typer.echo(f"For information: {message}")
    print_scores(state["metrics"]["recent"], state["metrics"]["recent"]["scored"], state["config"]["units"])
    for label in _request(url, "GET", model, "/labels", held=True)["labels"]:
        where = label["timestamp"] or f"row {label['row']}"
        if label["outcome"] == "held":
            typer.echo(f"Held label {label['id']}: {label['value']} at {where}, predicted as {label['predicted']}.")
        else:
            typer.echo(f"Label {label['id']} is set aside: {label['value']} at {where}. {label['message']}")
    for span in state["exclusions"]:
        typer.echo(f"Exclusion {span['id']}: {span['start']} to {span['end']} ({span['reason']}).")


def versions(model: Model, url: Url = DEFAULT_URL, limit: int = 20) -> None:
    """List the newest versions."""
    for item in _request(url, "GET", model, "/versions", newest=True, limit=limit)["versions"]:
        state = "serving" if item["serving"] else item["status"] if item["restorable"] else "past retention"
        typer.echo(f"{item['version']:>7}  {item['created_at'][:19]}Z  {item['cause']:<11} {state}")


def audit(model: Model, url: Url = DEFAULT_URL, limit: int = 20, deleted_id: DeletedId = None) -> None:
    """List who changed what, when and why, the newest first. A deleted model's log can still be read."""
    from trimtab_service.client import Client

    with Client(url, patience=0) as client:
        if deleted_id is None:
            page = client.request("GET", model, "/audit", newest=True, limit=limit)
        else:
            page = client.deleted_audit(deleted_id, newest=True, limit=limit)
    for item in page["audit"]:
        why = f" Reason: {item['reason']}" if item["reason"] else ""
        typer.echo(f"{item['when'][:19]}Z  {item['who']}: {item['message']}{why}")


def freeze(model: Model, reason: Reason, url: Url = DEFAULT_URL) -> None:
    """Keep serving the present version until resumed."""
    _change(url, model, "/freeze", reason)


def resume(model: Model, reason: Reason, url: Url = DEFAULT_URL) -> None:
    """Let a frozen model publish again."""
    _change(url, model, "/resume", reason)


def rollback(model: Model, reason: Reason, version: Version = None, url: Url = DEFAULT_URL) -> None:
    """Serve an earlier version, by default one step back, and unlearn the labels since."""
    _change(url, model, "/rollback", reason, version=version)


def promote(model: Model, reason: Reason, version: Version = None, url: Url = DEFAULT_URL) -> None:
    """Approve a version that waits, by default the newest."""
    _change(url, model, "/promote", reason, version=version)


def accept(model: Model, reason: Reason, url: Url = DEFAULT_URL) -> None:
    """Accept a frozen or approval-gated version whose answers a rebuild has moved."""
    _change(url, model, "/accept", reason)


def exclude(model: Model, start: Bound, end: Bound, reason: Reason, url: Url = DEFAULT_URL) -> None:
    """Learn nothing from a span of time."""
    _change(url, model, "/exclusions", reason, start=start, end=end)


def include(model: Model, exclusion: int, reason: Reason, url: Url = DEFAULT_URL) -> None:
    """Lift an exclusion, by the id that `trimtab status` lists."""
    _change(url, model, f"/exclusions/{exclusion}/lift", reason)


def release(model: Model, label: LabelIds, reason: Reason, url: Url = DEFAULT_URL) -> None:
    """Learn labels that were held as suspect, or set aside."""
    _change(url, model, "/labels/release", reason, labels=label)


def discard(model: Model, label: LabelIds, reason: Reason, url: Url = DEFAULT_URL) -> None:
    """Never learn these labels, and unlearn them if need be."""
    _change(url, model, "/labels/discard", reason, labels=label)


def warnings(model: Model, url: Url = DEFAULT_URL, limit: int = 20) -> None:
    """List the warnings that stand, and then when each of the latest opened and closed."""
    standing = [item for item in _request(url, "GET", model, "")["attention"] if item["severity"] != "notice"]
    for item in standing:
        _print_item(item)
    if not standing:
        typer.echo("No warning stands.")
    for item in _request(url, "GET", model, "/warnings", newest=True, limit=limit)["warnings"]:
        typer.echo(f"{item['recorded_at'][:19]}Z  {item['kind'].removeprefix('warning_')}: {item['message']}")


def acknowledge(model: Model, key: WarningKey, reason: Reason = "", url: Url = DEFAULT_URL) -> None:
    """Say that you have seen a warning."""
    _change(url, model, "/warnings/acknowledge", reason, key=key)


def shelve(model: Model, key: WarningKey, duration: ShelfTime, reason: Reason, url: Url = DEFAULT_URL) -> None:
    """Quieten a warning for a time. Doubtful predictions stay doubtful."""
    _change(url, model, "/warnings/shelve", reason, key=key, duration=duration)


def unshelve(model: Model, key: WarningKey, reason: Reason, url: Url = DEFAULT_URL) -> None:
    """End a warning's time on the shelf."""
    _change(url, model, "/warnings/unshelve", reason, key=key)


COMMANDS = (status, versions, audit, freeze, resume, rollback, promote, accept, exclude, include, release, discard)
WARNING_COMMANDS = (warnings, acknowledge, shelve, unshelve)


@challengers.command("add")
def add_challenger(
    model: Model,
    name: Challenger,
    config_file: ConfigFile = None,
    settings: Settings = None,
    reason: Reason = "",
    url: Url = DEFAULT_URL,
) -> None:
    """Start a challenger. Settings that are not given are the champion's."""
    given = load_settings(config_file, settings)
    state = _request(url, "PUT", model, f"/challengers/{name}", given, reason=reason, who=getpass.getuser())
    typer.echo(f"{state['message']} Compare them with `trimtab challengers list {model}`.")


@challengers.command("list")
def list_challengers(model: Model, url: Url = DEFAULT_URL) -> None:
    """Compare each challenger, and any version that waits for approval, with the champion."""
    found = _request(url, "GET", model, "/challengers")
    proposal = [{**found["proposal"], "name": f"version {found['proposal']['version']}"}] if found["proposal"] else []
    for item in (*found["challengers"], *proposal):
        figures = ""
        if item["labels"]:
            figures = (
                f" ({item['metric']} {item['challenger']:.4g} against {item['champion']:.4g}, {item['labels']} labels)"
            )
        typer.echo(f"{item['name']}: {item['verdict'].replace('_', ' ')}{figures}")
    if not found["challengers"] and not proposal:
        typer.echo(f"{model} has no challengers.")


@challengers.command("promote")
def promote_challenger(
    model: Model, name: Challenger, reason: Reason, url: Url = DEFAULT_URL, version: Version = None
) -> None:
    """Serve a challenger; with --version, only in place of that one. The former champion runs on as `previous`."""
    _change(url, model, f"/challengers/{name}/promote", reason, version=version)


@challengers.command("remove")
def remove_challenger(model: Model, name: Challenger, reason: Reason = "", url: Url = DEFAULT_URL) -> None:
    """Stop a challenger."""
    typer.echo(_request(url, "DELETE", model, f"/challengers/{name}", reason=reason, who=getpass.getuser())["message"])
