"""What the two banks share: how members are weighed and reported, and how recent labelled rows are kept."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab.adapter import Inputs, Note
from trimtab.arrays import Floats
from trimtab.snapshot import record

Singles = NDArray[np.float32]

_LEADERS = 3
_SMALLEST_SHARE = 0.005
_CHUNK_BYTES = 32_768


class Member(NamedTuple):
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


def shares(members: Sequence[Member], weights: Floats) -> list[tuple[str, float]]:
    """The weights, heaviest first, with members of one description added up and negligible ones left out."""
    total: dict[str, float] = {}
    for member, weight in zip(members, weights.tolist(), strict=True):
        total[member.description] = total.get(member.description, 0.0) + weight
    return sorted((item for item in total.items() if item[1] >= _SMALLEST_SHARE), key=lambda item: -item[1])


def note(members: Sequence[Member], losses: Floats, *, first: bool, learned: int, loss: float | None) -> Note:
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


@record("bank.window")
class Window:
    """The newest rows of a table, oldest first. Only the last chunk ever changes, so a store writes the rest once."""

    capacity: int
    chunks: tuple[NDArray[Any], ...] = ()
    size: int = 0
    """The rows in the chunks, which may pass the capacity by part of a chunk."""

    def extended(self, rows: NDArray[Any]) -> "Window":
        chunks, size = self.chunks, self.size + len(rows)
        if chunks and chunks[-1].nbytes < _CHUNK_BYTES:
            chunks = (*chunks[:-1], np.concatenate([chunks[-1], rows]))
        else:
            chunks = (*chunks, rows)
        while size - len(chunks[0]) >= self.capacity:
            chunks, size = chunks[1:], size - len(chunks[0])
        return Window(self.capacity, chunks, size)

    def newest(self, count: int | None = None) -> NDArray[Any]:
        count = self.capacity if count is None else min(count, self.capacity)
        start, found = len(self.chunks), 0
        while start and found < count:
            start -= 1
            found += len(self.chunks[start])
        return np.concatenate(self.chunks[start:])[-count:]
