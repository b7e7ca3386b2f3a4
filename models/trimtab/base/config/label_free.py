"""The settings for adapting without labels."""

from typing import Annotated, Literal

from pydantic import Field

from trimtab.base.config.base import Section


class LabelFreeConfig(Section):
    """What a classifier does when labels stop."""

    mode: Literal["guarded", "always", "shadow", "off"] = "guarded"
    method: Literal["tracker", "pointwise"] = "tracker"
    boundary: Literal["unknown", "fixed", "moving"] = "unknown"
    """Whether the limits between classes stay put, as a specification does, or move with the classes' clusters."""
    patience: Annotated[int, Field(ge=0, le=10_000_000)] = 200
    """Rows without a label before labels count as overdue."""
