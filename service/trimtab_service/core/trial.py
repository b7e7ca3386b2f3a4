"""Trying a file before there is a model: see how it reads, backtest it, and turn it into a live model's history."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import orjson

from trimtab.config import ModelConfig
from trimtab.engine.assembly import resolve
from trimtab.engine.grid import as_rows
from trimtab.errors import Warnings
from trimtab.evaluation.backtest import backtest
from trimtab.readings import LabResult, Readings
from trimtab_service.core.replay import posts
from trimtab_service.ingest.batches import read_batch
from trimtab_service.ingest.labels import read_labels

Step = Literal["read", "backtest", "feed"]
Say = Callable[[dict[str, Any]], None]


@dataclass(frozen=True)
class Trial:
    settings: dict[str, Any]
    data: bytes
    lab: bytes

    def decoded(self, warnings: Warnings) -> tuple[ModelConfig, Readings, list[LabResult]]:
        config = resolve({"task": "regression", **self.settings})
        readings = read_batch(self.data, config, warnings).readings
        return config, readings, read_labels(self.lab, config, warnings).results if self.lab else []


def run_step(step: Step, trial: Trial, say: Say) -> None:
    warnings = Warnings()
    config, readings, lab = trial.decoded(warnings)
    if step == "feed":
        for post in posts(readings, lab, config):
            say({"type": "post", **vars(post), "body": orjson.Fragment(post.body)})
    elif step == "backtest":
        result = backtest(
            config,
            readings,
            lab=lab,
            progress=lambda done, total: say({"type": "progress", "done": done, "total": total}),
        )
        say({"type": "result", **result.summary()})
    else:
        table = as_rows(readings, config, warnings)
        say({"type": "result", "rows": len(table), "tags": table.tags, "warnings": warnings.as_list()})
