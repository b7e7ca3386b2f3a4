"""Which members the classifier bank has."""

import numpy as np

from trimtab.algorithms.banks import Candidate
from trimtab.algorithms.classifier_bank import discriminants, neighbours
from trimtab.algorithms.classifier_bank.forest import Growth

BLOCKS = 5
"""The features of a tag: its reading at the dead time, its distance from three moving means, and its reading now."""
FORESTS = ((200, 1), (1000, BLOCKS), (4000, 1), (4000, BLOCKS))
"""Each forest's window, in labels, and how many of a tag's features it sees."""
GROWTH = Growth(trees=10, candidates=16, sample=128)
DISCRIMINANTS = ((1, 128), (BLOCKS, 16))
"""How many of a tag's features each set of discriminants sees, and of how many tags."""
NEIGHBOUR_WINDOWS = np.array([50, 200, 800])
NEIGHBOUR_TAGS = 128

_INPUTS = {1: "readings", BLOCKS: "readings and their trends"}
MEMBERS = (
    *(
        Candidate("forest", f"decision trees from the last {window} labels, on {_INPUTS[blocks]}{stress}")
        for window, blocks in FORESTS
        for stress in ("", ", favouring the newest labels")
    ),
    *(
        Candidate("discriminant", f"linear boundaries from about the last {memory} labels, on {_INPUTS[blocks]}")
        for blocks, _ in DISCRIMINANTS
        for memory in discriminants.MEMORIES
    ),
    *(
        Candidate("neighbours", f"the most similar of the last {window} labelled rows")
        for window in NEIGHBOUR_WINDOWS
        for _ in neighbours.COUNTS
    ),
    Candidate("labels only", "the last label"),
    Candidate("labels only", "how common each class has been lately"),
    Candidate("labels only", "how common each class is in the long run"),
)
