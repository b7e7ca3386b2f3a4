"""A shared feed's settings, and how they show in the settings of its models."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Annotated

from pydantic import Field

from trimtab.base.config import LabColumns, ModelConfig, ReadingConfig, RetentionConfig, Section
from trimtab.base.config.base import Names
from trimtab.base.errors import ConfigError


class FeedLabels(Section):
    columns: LabColumns = LabColumns()


class FeedRetention(Section):
    days: Annotated[int, Field(ge=1, le=36_500)] = RetentionConfig().days
    """Rows are kept this long after they arrived, and for as long as a model still needs them."""


class FeedConfig(Section):
    """A shared feed's configuration. Nothing is required."""

    tags: Names = ()
    """Names to know in advance, as a model's own feed knows its `features`: such as pump1.flow for Telegraf."""
    wait_for: Names = ()
    """The tags that a row on a grid waits for. By default all that have had a reading in the last 8 hours."""
    input: ReadingConfig = ReadingConfig()
    labels: FeedLabels = FeedLabels()
    retention: FeedRetention = FeedRetention()


@lru_cache(maxsize=256)
def parse_feed_config(text: str | None) -> FeedConfig:
    return FeedConfig.model_validate_json(text or "{}")


class FeedSettingError(ConfigError):
    """A model has a setting that its feed decides, and the feed has another."""

    def __init__(self, message: str, difference: str = "") -> None:
        super().__init__(message)
        self.difference = difference


def reading_by(config: ModelConfig, rules: ReadingConfig) -> ModelConfig:
    """A model's settings hold a copy of its feed's, so that they describe the model whole."""
    return config.model_copy(update={"input": config.input.model_copy(update=dict(rules))})


def on_feed(config: ModelConfig, rules: ReadingConfig, known_tags: Iterable[str]) -> ModelConfig:
    """The settings that a person gave, made to agree with the feed's, or refused if they are at odds."""
    usual = ReadingConfig()
    for key, value in rules:
        if getattr(config.input, key) not in (value, getattr(usual, key)):
            raise FeedSettingError(
                f"input.{key}: this belongs to the feed {config.feed!r}. Set it there, or leave it out.",
                f"Its `input.{key}` is {getattr(config.input, key)}, and the feed's is {value or 'not set'}.",
            )
    spellings = {tag.casefold(): tag for tag in known_tags}
    features = config.features and tuple(spellings.get(tag.casefold(), tag) for tag in config.features)
    return reading_by(config, rules).model_copy(update={"features": features})
