"""Which members the classifier bank has, in each edition."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trimtab.algorithms.banks import Member
from trimtab.algorithms.classifier_bank import discriminants, neighbours
from trimtab.algorithms.classifier_bank.forest import Growth
from trimtab.base.arrays import Ints


@dataclass(frozen=True)
class Layout:
    blocks: int
    """The features of a tag: its reading, its distance from three moving means, and perhaps one more."""
    forests: tuple[tuple[int, int], ...]
    """Each forest's window, in labels, and how many of a tag's features it sees."""
    growth: Growth
    discriminants: tuple[tuple[int, int], ...]
    """How many of a tag's features each set of discriminants sees, and of how many tags."""
    neighbour_windows: Ints
    neighbour_tags: int
    dense_pace: int
    """While nearly every row has a label, tags and scales are surveyed this many times less often."""
    idle_pace: int
    """Forests and discriminants that carry almost no weight are renewed this many times less often."""

    @cached_property
    def members(self) -> tuple[Member, ...]:
        inputs = {1: "current readings" if self.blocks == 4 else "readings", self.blocks: "readings and their trends"}
        return (
            *(
                Member("forest", f"decision trees from the last {window} labels, on {inputs[blocks]}{stress}")
                for window, blocks in self.forests
                for stress in ("", ", favouring the newest labels")
            ),
            *(
                Member("discriminant", f"linear boundaries from about the last {memory} labels, on {inputs[blocks]}")
                for blocks, _ in self.discriminants
                for memory in discriminants.MEMORIES
            ),
            *(
                Member("neighbours", f"the most similar of the last {window} labelled rows")
                for window in self.neighbour_windows
                for _ in neighbours.COUNTS
            ),
            Member("labels only", "the last label"),
            Member("labels only", "how common each class has been lately"),
            Member("labels only", "how common each class is in the long run"),
        )


LAYOUTS = {
    1: Layout(
        blocks=4,
        forests=((200, 1), (200, 4), (1000, 1), (1000, 4), (4000, 1), (4000, 4)),
        growth=Growth(trees=10, candidates=16, sample=128),
        discriminants=((1, 128), (4, 16)),
        neighbour_windows=np.array([50, 200, 800, 3200]),
        neighbour_tags=128,
        dense_pace=1,
        idle_pace=1,
    ),
    2: Layout(
        blocks=5,
        forests=((200, 1), (1000, 5), (4000, 1), (4000, 5)),
        growth=Growth(trees=10, candidates=16, sample=128),
        discriminants=((1, 128), (5, 16)),
        neighbour_windows=np.array([50, 200, 800]),
        neighbour_tags=128,
        dense_pace=3,
        idle_pace=4,
    ),
}
