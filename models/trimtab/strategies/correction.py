"""Retrospective correction: keep what every mechanism would have made, and go on from the one that proves best."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Generic

from trimtab.base.algorithm import Batch, State
from trimtab.base.arrays import Floats
from trimtab.base.snapshot import record
from trimtab.strategies.mechanisms import Mechanisms, apply, lowest

Level = tuple[State, ...]


@record("strategy.tree")
class Tree(Generic[State]):
    """Every sequence of mechanisms over the last few batches."""

    root: State
    batches: tuple[Batch, ...] = ()
    levels: tuple[Level[State], ...] | None = ()
    """The states after each batch; None while detached. With G choices, state i has the children G·i to G·i + G - 1."""

    @property
    def leaves(self) -> Level[State]:
        assert self.levels is not None
        return self.levels[-1] if self.levels else (self.root,)


@dataclass(frozen=True)
class Verdict:
    """How the leaves did on a batch that none of them had seen."""

    losses: Floats
    best: int


class Correction:
    def __init__(self, mechanisms: Mechanisms, steps: int) -> None:
        self.mechanisms = mechanisms
        self.steps = steps
        self.width = len(mechanisms.choices)

    def judge(self, tree: Tree[State], batch: Batch) -> Verdict:
        losses = self.mechanisms.losses(tree.leaves, batch)
        return Verdict(losses, lowest(losses))

    def commit(self, tree: Tree[State], leaf: int) -> tuple[Tree[State], int]:
        """Once the tree is full, settle the oldest step on the way to `leaf`. Also gives that leaf's new place."""
        if len(tree.batches) < self.steps:
            return tree, leaf
        assert tree.levels is not None
        branch, leaf = divmod(leaf, len(tree.leaves) // self.width)
        kept = [
            level[branch * self.width**depth : (branch + 1) * self.width**depth]
            for depth, level in enumerate(tree.levels)
        ]
        return Tree(kept[0][0], tree.batches[1:], tuple(kept[1:])), leaf

    def grow(self, tree: Tree[State], batch: Batch, leaf: int, mechanism: str) -> tuple[Tree[State], State]:
        """Extend every leaf by every choice. Also gives what `mechanism`, which may be no choice, makes of `leaf`."""
        assert tree.levels is not None
        parent = tree.leaves[leaf]
        *children, deployed = apply([*self.mechanisms.chains, self.mechanisms.chain(mechanism)], parent, batch)
        level = self._children(tree.leaves, batch, {id(parent): children})
        return Tree(tree.root, (*tree.batches, batch), (*tree.levels, level)), deployed

    def regrow(self, tree: Tree[State]) -> Tree[State]:
        """Recompute the levels from the root and the batches."""
        levels: list[Level[State]] = [(tree.root,)]
        for batch in tree.batches:
            levels.append(self._children(levels[-1], batch, {}))
        return replace(tree, levels=tuple(levels[1:]))

    def _children(self, parents: Level[State], batch: Batch, known: dict[int, Sequence[State]]) -> Level[State]:
        for parent in parents:
            if id(parent) not in known:
                known[id(parent)] = apply(self.mechanisms.chains, parent, batch)
        return tuple(child for parent in parents for child in known[id(parent)])
