"""Each challenger, and any version that waits for approval, beside the champion on the same labels."""

import numpy as np
from typing_extensions import TypedDict

from trimtab.labels.scores import Scored, tally
from trimtab_service.core.log.lanes import Lanes
from trimtab_service.core.log.lookup import find_model
from trimtab_service.core.service import Service
from trimtab_service.core.shapes import documented
from trimtab_service.storage import labels, lanes
from trimtab_service.storage.database import Connection
from trimtab_service.storage.lanes import Losses
from trimtab_service.storage.records import Lane, LearningSettings, Model, StoredLabel
from trimtab_service.storage.stats import Progress

_LEAST_LABELS = 20


@documented
class Comparison(TypedDict):
    labels: int
    metric: str
    champion: float | None
    challenger: float | None
    verdict: str
    """better, worse, no_clear_difference or too_few_labels."""


@documented
class Challenger(Comparison):
    name: str
    settings: LearningSettings
    pending: int
    progress: Progress | None
    """How far it is through the model's history, until it has caught up."""
    learned: int


class Proposal(Comparison):
    version: int


@documented
class Challengers(TypedDict):
    challengers: list[Challenger]
    proposal: Proposal | None
    """The version that waits for approval, beside the one that is served."""


def list_challengers(service: Service, name: str) -> Challengers:
    with service.db.read() as connection:
        model = find_model(connection, name).model
        own = Lanes.of(connection, model.id)
        ours = _as_it_would_serve(connection, model, own.champion)
        challengers: list[Challenger] = [
            {
                "name": name,
                "settings": lane.settings or {},
                "pending": model.head - lane.position,
                "progress": Progress(done=lane.position, total=lane.replay_until)
                if lane.position < lane.replay_until
                else None,
                "learned": lane.summary.get("learned", 0),
                **_compared(ours, _as_it_would_serve(connection, model, lane), model.regression),
            }
            for name, lane in own.challengers.items()
        ]
        if model.last_version == model.version:
            return {"challengers": challengers, "proposal": None}
        adapting = lanes.losses(connection, own.champion.id)
        # Earlier rows were answered by the versions before it.
        answered = [
            x for x in labels.by_seqs(connection, model.id, list(adapting)) if _first(x) >= model.stats.served_from
        ]
        served = {label.seq: loss for label in answered if (loss := _issued_loss(label, model)) is not None}
    return {
        "challengers": challengers,
        "proposal": {"version": model.last_version, **_compared(served, adapting, model.regression)},
    }


def _as_it_would_serve(connection: Connection, model: Model, lane: Lane) -> Losses:
    """A lane that adapts freely is judged as if it had never been behind; one that is held back, by what it issued."""
    losses = lanes.losses(connection, lane.id)
    if not model.held_back or (lane.name is not None and lane.served_version is None):
        return losses
    found = {}
    for label in labels.by_seqs(connection, model.id, list(losses)):
        row = label.rows[-1] if label.rows else -1
        if any((first or 0) <= row and (end is None or row < end) for first, end in lane.reigns):
            if (loss := _issued_loss(label, model)) is not None:
                found[label.seq] = loss
        elif row < (lane.reigns[0][0] or 0):
            # Until it first served, it was a challenger like any other.
            found[label.seq] = losses[label.seq]
    return found


def _first(label: StoredLabel) -> int:
    return min(label.rows, default=-1)


def _issued_loss(label: StoredLabel, model: Model) -> float | None:
    if not label.issued or label.value is None:
        return None
    return float(tally([Scored(label.value, *label.issued)], model.regression)["error"])


def _compared(champion: Losses, challenger: Losses, regression: bool) -> Comparison:
    pairs = np.array([(champion[seq], challenger[seq]) for seq in sorted(challenger) if seq in champion]).reshape(-1, 2)
    figures = (
        [None, None] if not len(pairs) else (pairs.mean(axis=0) if regression else 1 - pairs.mean(axis=0)).tolist()
    )
    verdict = "too_few_labels"
    if len(pairs) >= _LEAST_LABELS:
        # Neighbouring errors are alike, so the spread is taken between ten stretches. 2.26 is Student's t for them.
        gains = np.array([stretch.mean() for stretch in np.array_split(pairs[:, 0] - pairs[:, 1], 10)])
        clear = abs(gains.mean()) > 2.26 * gains.std(ddof=1) / np.sqrt(len(gains))
        verdict = "no_clear_difference" if not clear else "better" if gains.mean() > 0 else "worse"
    metric = "mae" if regression else "accuracy"
    return Comparison(labels=len(pairs), metric=metric, champion=figures[0], challenger=figures[1], verdict=verdict)
