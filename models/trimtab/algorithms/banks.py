"""What the two banks share: how members are weighed and reported."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trimtab.base.adapter import Inputs, Note
from trimtab.base.arrays import Floats

_LEADERS = 3
_SMALLEST_SHARE = 0.005


class Candidate(NamedTuple):
    family: str
    description: str


def features(inputs: Inputs) -> Floats:
    return np.concatenate([inputs.x, inputs.context], axis=1)


def weigh(losses: Floats, sharpness: int) -> Floats:
    """Weights that sum to 1. Each 1% of loss above the best costs a member about `sharpness`% of its weight."""
    losses = losses + 1e-300
    weights: Floats = (losses.min() / losses) ** sharpness
    weights /= weights.sum()
    return weights


def shares(members: Sequence[Candidate], weights: Floats) -> list[tuple[str, float]]:
    """The weights, heaviest first, with members of one description added up and negligible ones left out."""
    total: dict[str, float] = {}
    for member, weight in zip(members, weights.tolist(), strict=True):
        total[member.description] = total.get(member.description, 0.0) + weight
    return sorted((item for item in total.items() if item[1] >= _SMALLEST_SHARE), key=lambda item: -item[1])


def note(members: Sequence[Candidate], losses: Floats, *, first: bool, learned: int, loss: float | None) -> Note:
    leaders = losses.argsort(kind="stable")[:_LEADERS].tolist()
    best = members[leaders[0]]
    leading: dict[str, float] = {}
    for leader in leaders:
        leading.setdefault(members[leader].description, losses.item(leader))
    return {
        "kind": "first_fit" if first else "adaptation",
        "strategy": "bank",
        "mechanism": best.family,
        "losses": leading,
        "correction": None,
        "loss": loss,
        "message": f"Learned {learned} label{'' if learned == 1 else 's'}. Best lately: {best.description}.",
    }
