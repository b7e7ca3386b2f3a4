"""The worker takes a model through its feed's history. Each row is predicted once, by what the log has led to.

That gives the predictions of a backtest, however seldom a version is published on the way.
"""

from trimtab.base.errors import ConfigError, SnapshotError
from trimtab_service.core.advance.lane_run import run_ahead
from trimtab_service.core.advance.outcome import Outcome
from trimtab_service.core.advance.rewinding import Start
from trimtab_service.core.history.step import Step
from trimtab_service.core.service import Service
from trimtab_service.core.serving import engines
from trimtab_service.storage import models
from trimtab_service.storage.database import Connection
from trimtab_service.storage.records import Lane, Model, ModelView


def catch_up(service: Service, view: ModelView, start: Start, seconds: float, outcome: Outcome) -> None:
    """One step, for a champion that has learned all of the log."""
    with service.db.read() as connection:
        now = models.by_id(connection, view.model.id)
        if now is None or now.model.head != view.model.head or now.feed.stats.tags != outcome.tags:
            return
        is_up_to_date = now.model.stats.amendments >= now.feed.stats.amendments
        if not (is_up_to_date and _loads(service, connection, now.model)):
            outcome.needs_short_step = True
            return
        step = Step(service, connection, now.model, now.feed)
        if step.is_idle:
            outcome.waits = True
            return
        if _serves_what_it_learns(now.model, start.lane) and (events := step.events()):
            ran, state, issued = run_ahead(service, view, start, events, seconds)
            if issued or step.end == step.first:
                outcome.history = step.taken(issued, state.histories)
                if outcome.history.begins_with([event for event in events if event.seq <= ran.lane.position]):
                    outcome.lanes.append(ran)
                return
        outcome.history = step.as_served()


def _loads(service: Service, connection: Connection, model: Model) -> bool:
    try:
        if model.version:
            engines.served(service, connection, model, model.version)
    except (SnapshotError, ConfigError):
        return False
    return not model.readings_wait


def _serves_what_it_learns(model: Model, lane: Lane) -> bool:
    """Otherwise a person has had a say, and the version that is served must answer."""
    stats = model.stats
    decided = model.frozen or (model.held_back and model.version) or model.plan.exclusions or lane.learns_after
    return not (decided or stats.outdated or stats.unaccepted or stats.rebuild)
