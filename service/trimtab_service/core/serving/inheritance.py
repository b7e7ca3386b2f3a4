"""What a model has learned beyond its log. An upgrade stores it once, as plain data, and each replay starts from it."""

from dataclasses import replace
from typing import NotRequired

from typing_extensions import TypedDict

from trimtab.base import snapshot
from trimtab.base.arrays import Ints
from trimtab.base.readings import Label
from trimtab.base.rows import Rows
from trimtab.base.snapshot import Plain
from trimtab.engine.engine import Engine, EngineState
from trimtab.engine.inheritance import taught
from trimtab_service.core.log.lanes import learning_settings
from trimtab_service.core.log.writer import LATE_UNLABELLED
from trimtab_service.storage import labels, models
from trimtab_service.storage.database import Connection
from trimtab_service.storage.records import Lane, Model, parse_config
from trimtab_service.storage.rows import codec


class LabelledRows(TypedDict):
    """From the state of a model that was imported without a log."""

    rows: Plain
    """The fields of a `Rows`."""
    labelled: Ints
    labels: tuple[Label, ...]
    learned: int


class Learner(TypedDict):
    """The learner that a replay goes on with once it is at `position`, so that an equation stays exactly as it was."""

    position: int
    as_of: int
    """A revision after this place in the log overrules it."""
    config: str
    state: Plain


class Inheritance(TypedDict):
    examples: NotRequired[LabelledRows]
    learners: tuple[Learner, ...]
    arrivals: NotRequired[dict[str, "Inheritance"]]
    """What the lanes that came from files start from instead."""


def inheritance_of(connection: Connection, model: Model) -> Inheritance:
    stored = None if model.stats.inherits_through is None else models.inheritance(connection, model.id)
    found: Inheritance = Inheritance(learners=()) if stored is None else snapshot.read(codec.unpacked(stored))
    return found


def of_lane(inheritance: Inheritance, lane: Lane) -> Inheritance:
    return inheritance.get("arrivals", {}).get(str(lane.arrival), inheritance)


def bequeath(connection: Connection, model: Model, inheritance: Inheritance) -> None:
    if inheritance["learners"] or inheritance.keys() & {"examples", "arrivals"}:
        models.save_inheritance(connection, model.id, codec.packed(snapshot.dumps(inheritance)))
        model.stats.inherits_through = max((each["position"] for each in inheritance["learners"]), default=0)


def inherited_rows(inheritance: Inheritance) -> list[Rows]:
    return [Rows(**inheritance["examples"]["rows"])] if "examples" in inheritance else []


def first_state(engine: Engine, inheritance: Inheritance, most: int | None) -> EngineState:
    """Where a replay of the whole log starts. With `most`, as it was when it had learned that many labels."""
    if (examples := inheritance.get("examples")) is None:
        return engine.start()
    learned = examples["learned"] if most is None else min(most, examples["learned"])
    count = len(examples["labels"]) - (examples["learned"] - learned)
    count = count if count >= engine.adapter.min_rows else len(examples["labels"])
    state = taught(engine, Rows(**examples["rows"]), examples["labelled"][:count], examples["labels"][:count])
    return state if state.learner is None else replace(state, learned=learned)


def learners_ahead(
    connection: Connection, inheritance: Inheritance, engine: Engine, lane: Lane, is_new: bool
) -> list[Learner]:
    """Those that a lane has yet to come to, and that still stand for it. It `is_new` if it has no state."""

    def stands(learner: Learner) -> bool:
        later = labels.revisions_in_log(connection, lane.model_id, learner["as_of"])
        revised = any(
            0 < (each.redo_from or 0) <= learner["position"] for each in later if each.reason != LATE_UNLABELLED
        )
        return not revised and learning_settings(parse_config(learner["config"])) == learning_settings(engine.config)

    return [each for each in inheritance["learners"] if (each["position"] or is_new) > lane.position and stands(each)]
