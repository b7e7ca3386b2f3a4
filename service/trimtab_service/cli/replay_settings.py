"""The settings by which `trimtab replay` reads its files. Loading data may create a model, but never changes one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trimtab.base.config import ModelConfig, validated
from trimtab.base.config.changes import differences
from trimtab.base.errors import ConfigError
from trimtab.base.tag_names import as_stored
from trimtab_service.cli import options
from trimtab_service.client import Client, ServiceError
from trimtab_service.core.feeds.config import FeedConfig, on_feed


@dataclass(frozen=True)
class Replayed:
    config: ModelConfig
    reading: ModelConfig
    """For the file of readings. What goes to a shared feed is spelled as that feed would read it."""
    to_create: dict[str, Any] | None


def replayed(client: Client, model: str, file: Path | None, settings: Sequence[str] | None) -> Replayed:
    try:
        known = client.status(model)["config"]
    except ServiceError as error:
        if error.status != 404:
            raise
        known = None
    if known is None:
        config = options.load_config(file, settings)
    else:
        config = validated(ModelConfig, options.load_settings(file, settings, known))
    # What was not set stays so: some defaults depend on the algorithm.
    to_create = config.model_dump(mode="json", exclude_unset=True) if known is None else None
    reading = config
    if config.feed is not None:
        status = client.feed_status(config.feed)
        feed, tags = validated(FeedConfig, status["config"]), tuple(tag["name"] for tag in status["tags"])
        config = on_feed(config, feed.input, tags)
        spelled = {"features": feed.tags or None, "target": as_stored((config.target,), tags)[0]}
        reading = config.model_copy(update=spelled)
    if known is not None and (changes := differences(validated(ModelConfig, known), config)):
        raise ConfigError(
            f"{model} exists, and differs from these settings in {', '.join(changes)}. A replay never changes a "
            "model's settings, so nothing was sent. Leave them out, or change the model with `trimtab apply`."
        )
    return Replayed(config=config, reading=reading, to_create=to_create)
