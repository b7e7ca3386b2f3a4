"""A model's state, and what one step of the engine gives back."""

from dataclasses import dataclass, field

from trimtab.base.adapter import Examples, Note
from trimtab.base.arrays import Floats
from trimtab.base.intervals import Intervals
from trimtab.base.readings import Label
from trimtab.base.snapshot import record
from trimtab.engine.history import Histories
from trimtab.engine.predictor import Predictor
from trimtab.inputs.stage import InputState
from trimtab.label_free.supervisor import LabelFreeState
from trimtab.labels.stuck import LabelRuns
from trimtab.output.ageing import Corrections
from trimtab.output.analyser import AnalyserRecord


@record("engine")
class EngineState:
    predictor: Predictor
    """The same object for as long as the model's answers stay the same."""
    histories: Histories = ()
    last_row: int = -1
    newest_time: int | None = None

    # Each part owns one of these.
    inputs: InputState = field(default_factory=InputState)
    label_runs: LabelRuns = field(default_factory=LabelRuns)
    intervals: Intervals = field(kw_only=True)
    corrections: Corrections | None = None
    analyser: AnalyserRecord | None = None
    label_free: LabelFreeState | None = None
    learner: object = None
    """The adapter's state, which only the adapter looks into."""

    # The labels' way to the adapter.
    classes: tuple[Label, ...] = ()
    origins: Floats | None = None
    """As in `Examples`."""
    waiting: Examples | None = None
    """The learning batch that is still filling."""
    waiting_since: int | None = None
    refused: int = 0
    """Labels that would be in `waiting` had they been fit to learn. They count, so that batches close on time."""
    learned: int = 0
    learned_at: int = -1
    """The rows after this one were predicted by `learner` as it is now."""
    learned_through: int = 0
    """The id of the last label that has left `waiting`."""


@dataclass
class Step:
    state: EngineState
    notes: list[Note] = field(default_factory=list)
    held: list[int] = field(default_factory=list)
    released: list[int] = field(default_factory=list)
    refused: dict[int, str] = field(default_factory=dict)
    """The ids of labels that are not learned, each with its outcome."""
