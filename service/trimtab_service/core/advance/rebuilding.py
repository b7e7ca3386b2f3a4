"""Making the served version again, from the labels and with the settings that it had. It keeps its number."""

from dataclasses import replace

from trimtab.engine.engine import Engine
from trimtab.engine.history import Histories
from trimtab.engine.inheritance import answering_as
from trimtab.engine.predictor import Predictor
from trimtab_service.core.advance.lane_run import run_lane_to_state
from trimtab_service.core.advance.outcome import Outcome, Rebuilt
from trimtab_service.core.advance.rewinding import Start
from trimtab_service.core.log.journal import Actor
from trimtab_service.core.log.lanes import with_settings
from trimtab_service.core.log.locking import LockedModel
from trimtab_service.core.log.moves import COMPARED_ROWS, in_words, is_too_far, move_of, moves_between
from trimtab_service.core.service import Service
from trimtab_service.core.serving import engines
from trimtab_service.core.serving.answering import answer
from trimtab_service.core.serving.memory import REMEMBERED_ROWS
from trimtab_service.core.serving.versions import end_rebuild
from trimtab_service.storage import snapshots, versions
from trimtab_service.storage.records import Lane, ModelView
from trimtab_service.storage.rows import blocks
from trimtab_service.storage.stats import Move, Plan


def rebuild_served(service: Service, view: ModelView, lane: Lane, seconds: float, outcome: Outcome) -> None:
    """One step of it."""
    model = view.model
    with service.db.read() as connection:
        version = versions.find(connection, model.id, model.version)
    assert version is not None
    exclusions = [span for span in model.plan.exclusions if span["id"] <= version.as_of]
    then = replace(
        model, head=version.stands_through, plan=Plan(rolled_back=version.rolled_back, exclusions=exclusions)
    )
    start = Start(lane, redo_from=model.head + 1, damaged=True, most_inherited=version.learned)
    ran, state = run_lane_to_state(service, view._replace(model=then), start, seconds)
    outcome.lanes.append(ran)
    if ran.lane.position < version.stands_through:
        return
    engine = engines.engine_for(with_settings(model.settings, lane.settings), view.feed.stats.tags)
    predictor = state.predictor
    if version.snapshot is None:
        move = _move(service, view, engine, predictor) or move_of(ran.lane.summary["moves"])
    else:
        with service.db.read() as connection:
            predictor = answering_as(predictor, snapshots.load(connection, service.cache, model.id, version.snapshot))
        move = None
    manifest, parts = snapshots.prepare(predictor, ())
    dead_time = engines.dead_time_rows(engine, predictor)
    outcome.rebuilt = Rebuilt(manifest=manifest, parts=parts, dead_time_rows=dead_time, move=move)


def serve_rebuilt(locked: LockedModel, rebuilt: Rebuilt) -> None:
    model, stats = locked.model, locked.model.stats
    version, rebuild = versions.find(locked.connection, model.id, model.version), stats.rebuild
    assert version is not None and rebuild is not None
    snapshots.save(locked.connection, model.id, rebuilt.parts)
    versions.save(locked.connection, replace(version, snapshot=rebuilt.manifest))
    end_rebuild(locked)
    stats.rebuilds, stats.dead_time_rows = stats.rebuilds + 1, rebuilt.dead_time_rows
    if rebuild["answers"]:
        return
    message = f"Rebuilt version {model.version} {rebuild['cause']}. {in_words(rebuilt.move, model.regression)}"
    if model.held_back and is_too_far(rebuilt.move, model.regression):
        stats.moved, stats.unaccepted = rebuilt.move, True
        message += " Its predictions are doubtful until a person accepts them."
    elif not stats.unaccepted:
        stats.moved = rebuilt.move
    locked.journal.audit(Actor("trimtab", ""), "rebuild", message, is_change=stats.unaccepted, version=model.version)


def _move(service: Service, view: ModelView, engine: Engine, predictor: Predictor) -> Move | None:
    """Over the newest rows that the served version itself predicted."""
    model, moves = view.model, list[float]()
    with service.db.read() as connection:
        first = model.stats.rows - COMPARED_ROWS - REMEMBERED_ROWS
        stretches = blocks.by_row(connection, model.id, max(first, 0), model.stats.rows - 1)
        taken = blocks.rows_of(connection, view.feed, stretches)
    histories: Histories = ()
    for stretch, rows in zip(stretches, taken, strict=True):
        predictions, histories = answer(engines.Served(model.version, engine, predictor), model.name, histories, rows)
        if stretch.version == model.version:
            moves += moves_between(stretch.predictions, predictions)
    return move_of(moves)
