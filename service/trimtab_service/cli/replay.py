"""`trimtab replay`: load files into a running service as a model's history."""

import getpass
import time
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from trimtab.base.errors import TrimtabError
from trimtab_service.cli import options
from trimtab_service.cli.options import ConfigFile, DataFile, LabFile, Settings, Url
from trimtab_service.cli.scores import print_scores

if TYPE_CHECKING:
    from trimtab_service.client import Client

_TOO_LARGE, _PATIENCE_SECONDS = 413, 60
_LEFT_OVER = {
    "unmatched_labels": "found no rows",
    "held_labels": "are held as suspect",
    "set_aside": "are set aside for a decision",
}


def replay(
    file: DataFile,
    model: Annotated[str, typer.Option(help="The model to feed. It is created if need be, and never changed.")],
    url: Url = options.DEFAULT_URL,
    lab: LabFile = None,
    config_file: ConfigFile = None,
    settings: Settings = None,
    label_batch: Annotated[
        int, typer.Option("--label-batch", "--chunk", min=1, help="Reveal a target column this many rows at a time.")
    ] = 1,
    label_delay: Annotated[int, typer.Option(min=0, help="Take each label this many rows late.")] = 0,
    reason: Annotated[str, typer.Option(help="Why the model is created, for its audit log.")] = "",
) -> None:
    """Load files into a running service as a model's history, and wait until it has learned them. Safe to run again."""
    from trimtab_service.cli.replay_settings import replayed
    from trimtab_service.client import Client, ServiceError
    from trimtab_service.export.bodies import in_slices
    from trimtab_service.ingest.limits import MAX_BODY_BYTES
    from trimtab_service.ingest.memory import LayoutMemory

    with Client(url, patience=0) as probe:
        found = replayed(probe, model, config_file, settings)
    config, memory = found.config, LayoutMemory()
    # Read here too, so that no model is made for files that cannot be read.
    options.warn_if_swapped(file, lab, config)
    readings, results = options.read_file(file, found.reading, memory), options.read_lab_file(lab, config, memory)
    with Client(url) as client:
        if found.to_create is not None:
            client.create(model, found.to_create, reason, getpass.getuser())
        send = partial(client.load_history, model, label_delay=label_delay, label_batch=label_batch)
        try:
            if sum(path.stat().st_size for path in (file, lab) if path) > MAX_BODY_BYTES:
                raise ServiceError("The files are too large for one request.", _TOO_LARGE)
            send(file.read_bytes(), lab.read_bytes() if lab else None)
        except ServiceError as error:
            if error.status != _TOO_LARGE:
                raise
            for export, lab_lines in in_slices(readings, results, found.reading, zoned=memory.zoned is not False):
                send(export, lab_lines or None)
        options.messages.print("The service has the files. It goes on by itself if you stop this command.")
        status = _follow(client, model, file.name)
    counts = status["counts"]
    typer.echo(f"{model} has {counts['rows']:,} rows and {counts['labels']:,} labels, at version {status['version']}.")
    for key, what in _LEFT_OVER.items():
        if count := status["waiting"][key]:
            typer.echo(f"Lab results that {what}: {count:,}.")
    print_scores(status["metrics"], status["metrics"]["scored"], config.units)


def _follow(client: "Client", model: str, name: str) -> dict[str, Any]:
    stood, since = None, time.monotonic()
    with options.progress_bar(f"Learning {name}") as show:
        while (status := client.status(model, wait=1))["pending"]:
            if status["error"] and status["pending"] == stood:
                raise TrimtabError(f"{status['error']} The service keeps the files, and goes on once that is mended.")
            if status["progress"] and status["progress"]["total"]:
                show(status["progress"]["done"], status["progress"]["total"])
            if status["pending"] != stood:
                stood, since = status["pending"], time.monotonic()
            elif time.monotonic() - since > _PATIENCE_SECONDS:
                since = time.monotonic()
                options.messages.print("Waiting for a worker. With Redis, start one with `trimtab worker`.")
    return status
