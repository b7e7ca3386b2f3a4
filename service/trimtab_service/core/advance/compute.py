"""The half of an advance that only reads."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from trimtab.labels.scores import merged
from trimtab_service.core.advance.catching_up import catch_up
from trimtab_service.core.advance.lane_run import run_lane
from trimtab_service.core.advance.outcome import LaneOutcome, Learning, Outcome
from trimtab_service.core.advance.publishing import speaks_for_the_model
from trimtab_service.core.advance.rebuilding import rebuild_served
from trimtab_service.core.advance.rewinding import Start, after_revisions
from trimtab_service.core.advance.summarise import Summariser
from trimtab_service.core.advance.sums import note_sums
from trimtab_service.core.log.lanes import INTERIM, Lanes
from trimtab_service.core.service import Service
from trimtab_service.core.serving.checkpoints import key_of
from trimtab_service.core.serving.engines import OBJECT_OVERHEAD
from trimtab_service.core.warnings.watching import Watcher
from trimtab_service.storage import labels, models
from trimtab_service.storage.records import Lane, ModelView, Work
from trimtab_service.storage.stats import Failure, WorkSummary

LATENCY_BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)
_SECONDS_A_LANE = 1.0
_DRIFT_FIGURES = ("pointwise_drift", "kl_feature", "kl_conditional", "kl_joint")


def compute(service: Service, model_id: int) -> Outcome | None:
    """A bounded amount of a model's pending work, or None if there is none."""
    with service.db.read() as connection:
        view = models.by_id(connection, model_id)
        if view is None or view.work.examined >= view.model.head or view.feed.stats.is_taking_a_batch:
            return None
        head, own = view.model.head, Lanes.of(connection, model_id)
        starts = {
            lane.id: after_revisions(
                lane, labels.revisions_in_log(connection, model_id, lane.revised_through, head), head
            )
            for lane in (own.champion, *own.challengers.values())
        }
    outcome = Outcome(model_id=model_id, tags=view.feed.stats.tags, head=head, work=replace(view.work, failure=None))
    stats, champion = view.model.stats, starts[own.champion.id]
    is_behind_feed = stats.adopted_results is not None
    has_no_log = stats.last_place is None and stats.inherits_through is None and stats.rebuild is None
    if view.model.rebuilds_in_place and own.served is not None:
        # Readings may be waiting for this, so all else waits too.
        rebuild_served(service, view, own.served, _SECONDS_A_LANE, outcome)
        outcome.work.failure = _failure(view, outcome.lanes, outcome.work)
        outcome.needs_short_step = is_behind_feed and outcome.work.examined == head
    elif has_no_log and not (is_behind_feed and outcome.tags):
        outcome.work.examined = outcome.work.summarised = head
        outcome.needs_short_step = is_behind_feed
    else:
        lane = _run_champion(service, view, own, champion, outcome)
        if is_behind_feed and not outcome.lanes:
            catch_up(service, view, champion, _SECONDS_A_LANE, outcome)
        behind = [starts[lane.id] for lane in own.challengers.values() if lane.position < head]
        outcome.lanes += [run_lane(service, view, start, _SECONDS_A_LANE) for start in behind]
        if outcome.history is not None and stats.timestamped is None:
            stats.timestamped = outcome.history.stats.get("timestamped")
        _sum_up(service, view, lane, outcome)
        outcome.needs_short_step |= is_behind_feed and stats.rebuild is not None and outcome.work.examined == head
    if is_behind_feed:
        # The model stays due until it has had the whole history, whatever happens to this worker.
        outcome.work.examined = min(outcome.work.examined, head - 1)
    return outcome


def _run_champion(service: Service, view: ModelView, own: Lanes, start: Start, outcome: Outcome) -> Lane:
    """While it replays a long past, an interim lane carries its former state on, so that new labels need not wait."""
    head, interim = view.model.head, own.interim
    if interim is not None and not start.state_is_usable:
        outcome.ended_interim, interim = interim.id, None
    if interim is not None:
        if interim.position < head:
            outcome.lanes.append(run_lane(service, view, Start(interim, redo_from=head + 1), _SECONDS_A_LANE))
            interim = outcome.lanes[-1].lane
        start.lane.replay_until = max(start.lane.replay_until, interim.position)
    if own.champion.position == head and view.model.stats.rebuild is None:
        return own.champion
    inherited = {what: service.loaded.get(key_of(own.champion, what)) for what in ("working", "traces")}
    ran = run_lane(service, view, start, _SECONDS_A_LANE)
    outcome.lanes.append(ran)
    if ran.lane.position >= ran.lane.replay_until:
        outcome.ended_interim = own.interim.id if own.interim else None
    elif own.interim is None and not own.rebuilding and start.state_is_usable and not view.model.held_back:
        outcome.new_interim = replace(own.champion, name=INTERIM, replay_until=own.champion.position, reigns=[])
        ran.lane.unpublished = ran.lane.unpublished or "adaptation"
        for what, value in inherited.items():
            service.loaded.put(key_of(outcome.new_interim, what), value, OBJECT_OVERHEAD)
    return ran.lane


def _sum_up(service: Service, view: ModelView, champion: Lane, outcome: Outcome) -> None:
    work = outcome.work
    learnings = [ran.learning for ran in outcome.lanes if speaks_for_the_model(ran.lane)]
    with service.db.read() as connection:
        holds = [hold for each in learnings for hold in each.holds]
        watcher = Watcher(connection, view.model, work.summary, champion.id, holds, service.now())
        summariser = Summariser(connection, view, watcher)
        reached = max(work.summarised, champion.position, champion.replay_until)
        work.summarised, metrics = summariser.run(reached, [note for each in learnings for note in each.notes])
    outcome.rollups, work.summary = summariser.changed, _counted(work.summary, learnings)
    work.summary.update(watcher.summary())
    work.summary["statuses"] = dict(summariser.statuses + Counter(work.summary.get("statuses", {})))
    outcome.warning_changes = watcher.changes
    if metrics:
        work.summary["metrics"] = metrics
    work.examined = min(work.summarised, champion.position, *(ran.lane.position for ran in outcome.lanes))
    work.failure = _failure(view, outcome.lanes, work)


def _failure(view: ModelView, ran: Sequence[LaneOutcome], work: Work) -> Failure | None:
    if failure := next((each.failure for each in ran if each.failure), None):
        work.summary["failures"] = work.summary.get("failures", 0) + 1
        return {**failure, "head": view.model.head}
    earlier = view.work.failure
    return {**earlier, "crashes": 0} if earlier and work.examined < earlier.get("careful_until", 0) else None


def _counted(before: WorkSummary, learnings: Sequence[Learning]) -> WorkSummary:
    summary, notes = before.copy(), [note for each in learnings for note in each.notes]
    durations = [seconds for each in learnings for seconds in each.adaptation_seconds]
    choices = (note_sums(note) for note in notes if note["kind"] == "adaptation")
    summary["choices"] = merged([summary.get("choices", {}), *choices])
    summary["latency"] = list(summary.get("latency") or [0] * (len(LATENCY_BOUNDS) + 1))
    summary["latency_total"] = summary.get("latency_total", 0.0) + sum(durations)
    for seconds in durations:
        summary["latency"][bisect_left(LATENCY_BOUNDS, seconds)] += 1
    for note in notes:
        if note["kind"] == "drift":
            summary["drift"] = {key: note[key] for key in _DRIFT_FIGURES}
    return summary
