"""The steps from an upload to a live model: see how it reads, rank its tags, and backtest it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import orjson

from trimtab.base.compiling import told_of_compiling
from trimtab.base.config import ModelConfig
from trimtab.base.errors import Warnings
from trimtab.design.ranking import rank_tags
from trimtab.evaluation.backtest import Progress
from trimtab.evaluation.sampling import USUAL_RISK, fewer_samples
from trimtab_service.core.preview.feed_history import FeedHistory
from trimtab_service.core.preview.survey import survey
from trimtab_service.core.preview.trial import Recording, label_delay, try_model
from trimtab_service.reports.backtest import backtest_series
from trimtab_service.reports.sampling_words import described
from trimtab_service.worker.jobs import Send
from trimtab_service.worker.uploads import Files

Step = Literal["read", "rank", "backtest", "fewer-samples"]
Say = Callable[[Mapping[str, object]], None]

_PROGRESS_STEPS = 100


@dataclass(frozen=True)
class Trial:
    source: Files | FeedHistory | Recording
    """A recording, which is a live model's past, is only for the study of fewer samples."""
    config: ModelConfig
    from_lab: bool = False
    """Whether the target is an analysis of the lab, and not a column among the readings."""
    late: str | int | None = None
    risk: float = USUAL_RISK


def step_as_lines(step: Step, trial: Trial, send: Send) -> None:
    def say(message: object) -> None:
        send(orjson.dumps(message, option=orjson.OPT_SERIALIZE_NUMPY) + b"\n")

    with told_of_compiling(lambda message: say({"type": "progress", "message": message})):
        run_step(step, trial, say, on_read=lambda: send(b""))


def run_step(step: Step, trial: Trial, say: Say, on_read: Callable[[], None] = lambda: None) -> None:
    source, config, warnings = trial.source, trial.config, Warnings()
    if isinstance(source, Recording):
        _study(trial, source, say)
        return
    if step == "read":
        contents = source.contents(config, warnings)
        say({"type": "result", **vars(survey(contents, config.input.categories, warnings.as_list()))})
        return
    recording = source.recording(config, warnings, trial.from_lab)
    on_read()
    if step == "rank":
        say({"type": "result", **vars(rank_tags(config, recording.readings, lab=recording.lab))})
        return
    if step == "fewer-samples":
        _study(trial, recording, say)
        return
    result = try_model(config, recording, trial.late, warnings.as_list(), _throttled(say))
    say({"type": "result", **backtest_series(result)})


def _study(trial: Trial, recording: Recording, say: Say) -> None:
    config, readings = trial.config, recording.readings
    delay = label_delay(trial.late, readings, config)
    study = fewer_samples(
        config, readings, lab=recording.lab, label_delay=delay, risk=trial.risk, progress=_throttled(say)
    )
    say({"type": "result", **described(study)})


def _throttled(say: Say) -> Progress:
    told = -1

    def progress(done: int, total: int) -> None:
        nonlocal told
        if (step := _PROGRESS_STEPS * done // total) > told:
            told = step
            say({"type": "progress", "done": done, "total": total})

    return progress
