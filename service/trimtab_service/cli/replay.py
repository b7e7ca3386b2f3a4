"""`trimtab replay`: feed a running service from files."""

import getpass
from typing import Annotated

import typer

from trimtab.base.errors import TrimtabError, Warnings
from trimtab_service.cli import options
from trimtab_service.cli.options import ConfigFile, DataFile, LabFile, Settings, Url
from trimtab_service.cli.scores import print_scores
from trimtab_service.ingest.memory import LayoutMemory


def replay(
    file: DataFile,
    model: Annotated[str, typer.Option(help="The model to feed. It is created if need be, and never changed.")],
    url: Url = options.DEFAULT_URL,
    lab: LabFile = None,
    config_file: ConfigFile = None,
    settings: Settings = None,
    chunk: Annotated[int | None, typer.Option(min=1, help="Rows in a request.", show_default="a batch or more")] = None,
    label_delay: Annotated[int, typer.Option(min=0, help="Send each label this many rows late.")] = 0,
    reason: Annotated[str, typer.Option(help="Why the model is created, for its audit log.")] = "",
) -> None:
    """Feed a file to a running service in time order, letting it learn between requests. Safe to run again."""
    from trimtab_service.cli.replay_settings import replayed
    from trimtab_service.client import Client
    from trimtab_service.export.replay import posts

    with Client(url, patience=0) as probe:
        found = replayed(probe, model, config_file, settings)
    config, memory = found.config, LayoutMemory()
    options.warn_if_swapped(file, lab, config)
    readings, results = options.read_file(file, found.reading, memory), options.read_lab_file(lab, config, memory)

    warnings = Warnings()
    with Client(url) as client, options.progress_bar(f"Replaying {file.name}") as progress:
        if found.to_create is not None:
            client.create(model, found.to_create, reason, getpass.getuser())
        status = client.status(model)
        sent_as = config.model_copy(update={"target": found.reading.target})
        for post in posts(readings, results, sent_as, chunk, label_delay, zoned=memory.zoned is not False):
            loaded = post.done, post.total
            if post.route == "labels":
                notices = client.label(model, post.body, loaded=loaded)["warnings"]
            elif config.feed:
                notices = client.send(config.feed, post.body, loaded=loaded)["warnings"]
            else:
                notices = client.predict(model, post.body, loaded=loaded)["warnings"]
            for notice in notices:
                warnings.add(notice["code"], notice["message"], notice["count"])
            while (status := client.status(model, wait=60))["pending"]:
                if status["error"]:
                    raise TrimtabError(f"{status['error']} Run the replay again to go on from here.")
                options.messages.print("Waiting for a worker. With Redis, start one with `trimtab worker`.")
            progress(post.done, post.total)
    options.print_warnings(warnings.as_list())
    counts = status["counts"]
    typer.echo(f"{model} has {counts['rows']:,} rows and {counts['labels']:,} labels, at version {status['version']}.")
    print_scores(status["metrics"], status["metrics"]["scored"], config.units)
