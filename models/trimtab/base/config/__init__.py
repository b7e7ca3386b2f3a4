"""The settings of models and feeds."""

from trimtab.base.config.base import SECOND, Duration, Name, Names, Section, did_you_mean, micros, validated
from trimtab.base.config.label_free import LabelFreeConfig
from trimtab.base.config.model import (
    NAME_PATTERN,
    STEADY,
    Condition,
    InputConfig,
    LabelsConfig,
    ModelConfig,
    RetentionConfig,
    SpecConfig,
)
from trimtab.base.config.reading import LabColumns, ReadingConfig

__all__ = [
    "NAME_PATTERN",
    "SECOND",
    "STEADY",
    "Condition",
    "Duration",
    "InputConfig",
    "LabColumns",
    "LabelFreeConfig",
    "LabelsConfig",
    "ModelConfig",
    "Name",
    "Names",
    "ReadingConfig",
    "RetentionConfig",
    "Section",
    "SpecConfig",
    "did_you_mean",
    "micros",
    "validated",
]
