"""The half of an advance that only reads."""

from bisect import bisect_left
from typing import Any

from trimtab.monitoring.scores import merged
from trimtab_service.core.advance.lane_run import run_lane
from trimtab_service.core.advance.outcome import LaneOutcome, Outcome
from trimtab_service.core.advance.summarise import Summariser, note_sums
from trimtab_service.core.model import parse_config
from trimtab_service.core.service import Service
from trimtab_service.storage import models, schema, sql

LATENCY_BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)
_SECONDS_A_LANE = 1.0
_DRIFT_FIGURES = ("pointwise_drift", "kl_feature", "kl_conditional", "kl_joint")


def compute(service: Service, model_id: int) -> Outcome | None:
    """A bounded amount of a model's pending work, or None if there is none."""
    with service.db.read() as connection:
        found = models.by_id(connection, model_id)
        if found is None or found.examined >= found.head:
            return None
        lanes = sorted(sql.find(connection, schema.lanes, model_id=model_id), key=lambda lane: lane.name is not None)
    seen = model_id, found.epoch, found.pulse["tags"], found.head
    if not found.pulse["rows"]:
        return Outcome(*seen, found.head, found.head, [], [], found.summary, None)

    ran = {lane.id: run_lane(service, found, lane, _SECONDS_A_LANE) for lane in lanes if lane.position < found.head}
    states = [ran[lane.id].values if lane.id in ran else lane._asdict() for lane in lanes]
    champion = ran.get(lanes[0].id, LaneOutcome(lanes[0].id))
    with service.db.read() as connection:
        summariser = Summariser(connection, found, parse_config(found.config).task == "regression")
        reached = max(found.summarised, states[0]["position"], states[0]["replay_until"])
        summarised, metrics = summariser.run(reached, champion.notes)

    summary = _counted(found.summary, champion)
    if metrics:
        summary["metrics"] = metrics
    examined = min(summarised, *(state["position"] for state in states))
    failure = next((lane.failure for lane in ran.values() if lane.failure), None)
    if failure:
        failure = {**failure, "head": found.head}
        summary["failures"] = summary.get("failures", 0) + 1
    elif found.failure and examined < found.failure.get("careful_until", 0):
        failure = {**found.failure, "crashes": 0}
    return Outcome(*seen, examined, summarised, list(ran.values()), summariser.changed, summary, failure)


def _counted(summary: dict[str, Any], champion: LaneOutcome) -> dict[str, Any]:
    """Counters live in SQL, so that every replica reports the same."""
    choices = (note_sums(note) for note in champion.notes if note["kind"] == "adaptation")
    latency = list(summary.get("latency") or [0] * (len(LATENCY_BOUNDS) + 1))
    for seconds in champion.adaptation_seconds:
        latency[bisect_left(LATENCY_BOUNDS, seconds)] += 1
    for note in champion.notes:
        if note["kind"] == "drift":
            summary = summary | {"drift": {key: note[key] for key in _DRIFT_FIGURES}}
    total = summary.get("latency_total", 0.0) + sum(champion.adaptation_seconds)
    return summary | {
        "choices": merged([summary.get("choices", {}), *choices]),
        "latency": latency,
        "latency_total": total,
    }
